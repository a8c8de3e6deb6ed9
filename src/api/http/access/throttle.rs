//! Counts wrong tokens by where they came from.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

const MOST_FAILURES: usize = 10;
const WITHIN: Duration = Duration::from_secs(60);
/// Beyond it the oldest are forgotten, so that no number of addresses takes more memory or time.
const REMEMBERED: usize = 4096;

/// Oldest first.
#[derive(Default)]
pub struct Throttle(VecDeque<(Instant, IpAddr)>);

impl Throttle {
    pub fn is_locked(&mut self, address: IpAddr, now: Instant) -> bool {
        while self.0.pop_front_if(|(at, _)| now.duration_since(*at) >= WITHIN).is_some() {}
        self.0.iter().filter(|(_, other)| *other == network_of(address)).count() >= MOST_FAILURES
    }

    pub fn count_failure(&mut self, address: IpAddr, now: Instant) {
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED - 1));
        self.0.push_back((now, network_of(address)));
    }
}

/// One host has a whole /64 of IPv6 to itself.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_failures_lock_one_network_for_a_minute() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        let [one, same_network, other] =
            ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"].map(|text| text.parse().unwrap());
        for _ in 0..MOST_FAILURES {
            assert!(!throttle.is_locked(one, start));
            throttle.count_failure(one, start);
        }
        assert!(throttle.is_locked(same_network, start + WITHIN / 2) && !throttle.is_locked(other, start + WITHIN / 2));
        assert!(!throttle.is_locked(one, start + WITHIN));
    }
}
