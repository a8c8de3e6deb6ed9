#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| noust_agent::fuzzing::events(input));
