//! Failures that a test schedules.

use crate::simulator::Request;

/// What happens to a request that a [`Fault`] strikes. Only with `DropReply` does the call take effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// An error with this status, `error` code and `detail`.
    Status(u16, &'static str, &'static str),
    /// 429 `rate_limited`.
    RateLimited {
        /// The header `Retry-After`.
        retry_after_secs: u64,
    },
    /// The connection is closed.
    DropBefore,
    /// The call takes effect, then the connection is closed without a reply.
    DropReply,
    /// No reply ever comes.
    Hang,
    /// 307 to this URL.
    Redirect(String),
    /// 200 with a page that is not JSON.
    Garbage,
    /// 200 with an empty object, and nothing done.
    Swallow,
}

/// An [`Effect`] and the requests that suffer it.
#[derive(Clone, Debug)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault {
    effect: Effect,
    method: Option<String>,
    path_contains: String,
    only_writes: bool,
    skip: usize,
    times: usize,
    has_struck: bool,
}

impl Fault {
    /// A fault that strikes the next request, once.
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            method: None,
            path_contains: String::new(),
            only_writes: false,
            skip: 0,
            times: 1,
            has_struck: false,
        }
    }

    /// Matches only this method.
    pub fn method(self, method: &str) -> Self {
        Self { method: Some(method.to_uppercase()), ..self }
    }

    /// Matches only paths that contain this text.
    pub fn path(self, contains: &str) -> Self {
        Self { path_contains: contains.to_owned(), ..self }
    }

    /// Matches only what [`Request::is_write`].
    pub fn writes(self) -> Self {
        Self { only_writes: true, ..self }
    }

    /// Lets this many matching requests pass first.
    pub fn skip(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    /// Strikes this many times.
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Strikes until the faults are cleared.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    fn matches(&self, request: &Request) -> bool {
        self.method.as_ref().is_none_or(|method| *method == request.method)
            && request.path.contains(&self.path_contains)
            && (!self.only_writes || request.is_write())
    }
}

#[derive(Default)]
pub struct Faults(Vec<Fault>);

impl Faults {
    pub fn arm(&mut self, fault: Fault) {
        self.0.push(fault);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn unused(&self) -> Vec<Fault> {
        self.0.iter().filter(|fault| !fault.has_struck).cloned().collect()
    }

    pub fn strike(&mut self, request: &Request) -> Option<Effect> {
        for fault in self.0.iter_mut().filter(|fault| fault.times > 0 && fault.matches(request)) {
            if fault.skip == 0 {
                fault.times -= 1;
                fault.has_struck = true;
                return Some(fault.effect.clone());
            }
            fault.skip -= 1;
        }
        None
    }
}
