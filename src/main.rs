fn main() -> std::process::ExitCode {
    noust_agent::main()
}
