//! On the simulator: sizes that no real server on one machine could carry.

mod agents;
mod files;
mod passes;
mod targets;
mod webhooks;

pub use agents::agents;
pub use files::files;
use noust_simulator::{Simulator, TokenKind};
pub use passes::passes;
use serde_json::json;
pub use targets::targets;
pub use webhooks::webhooks;

use crate::api::{self, Api, Call};
use crate::process::wait_until;
use crate::workload::Workload;

struct Server {
    simulator: Simulator,
    api: Api,
}

impl Server {
    /// Is filled by bare calls, which take a fraction of the time of an apply.
    fn holding(workload: &Workload) -> Self {
        let simulator = Simulator::start();
        let (api, client) =
            (Api { url: simulator.url(), token: simulator.token(TokenKind::Admin) }, api::keeping_alive());
        let send = |call: Call| drop(api.send_by(&client, &call).bytes().unwrap());
        workload.creations().for_each(send);
        wait_until(|| api.call(&Call::get("/jobs/active"))["jobs"] == json!([]));
        workload.settings().for_each(send);
        simulator.take_requests();
        Self { simulator, api }
    }
}
