use crate::cli::console::{STRONG, paint};
use crate::policy::cluster::{AgentView, ClusterView};

pub fn agents(view: &ClusterView) -> String {
    let line = |AgentView { name, version, role, servers, differs }: &AgentView| {
        let remark = match (*name == view.agent, differs) {
            (true, _) => " (this one)",
            (_, true) => " (differs)",
            _ => "",
        };
        format!("\n  {name}  {role}, holds {servers}, version {version}{remark}")
    };
    format!("{}{}", paint(STRONG, "agents:"), view.agents.iter().map(line).collect::<String>())
}
