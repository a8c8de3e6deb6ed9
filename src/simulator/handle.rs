//! The handle through which a test plays the operator, the network and the visitor.

use std::time::Duration;

use serde_json::Value;

use crate::simulator::clock::Instant;
use crate::simulator::resources::applications::{Application, Site};
use crate::simulator::resources::jobs;
use crate::simulator::server::SharedServer;
use crate::simulator::transport::Transport;
use crate::simulator::{Fault, NodeLink, Request, TokenKind, Verdict, events, nginx, snapshot};

/// One simulated Noust server on a free port of loopback. It stops when dropped.
///
/// Every method is synchronous and may be called from async code. A method that is told to act on something that
/// does not exist panics: that is a mistake in the test.
pub struct Simulator {
    server: SharedServer,
    transport: Transport,
}

impl Simulator {
    /// Starts a server that holds only the team `default`.
    pub fn start() -> Self {
        let server = SharedServer::default();
        let transport = Transport::start(server.clone()).expect("loopback has a free port");
        Self { server, transport }
    }

    /// The server's address, without `/api` or a trailing slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.transport.address())
    }

    /// Issues a new token.
    pub fn token(&self, kind: TokenKind) -> String {
        let mut server = self.server.lock();
        if let Some(team) = kind.team() {
            server.teams.ensure(team);
        }
        server.tokens.issue(kind)
    }

    /// Revokes a token.
    pub fn revoke(&self, token: &str) {
        self.server.lock().tokens.find_mut(token).expect("the token was issued here").revoked_at = Some(Instant::now());
    }

    /// Sets the moment from which a token is refused.
    pub fn expire_at(&self, token: &str, epoch_secs: u64) {
        let moment = Instant::from_epoch_secs(epoch_secs);
        self.server.lock().tokens.find_mut(token).expect("the token was issued here").expires_at = Some(moment);
    }

    /// Allows each token this many requests a minute. Noust allows 1200; the simulator has no limit until this is
    /// called, because its jobs are so fast that a client would spend in seconds what really takes minutes.
    pub fn limit_rate(&self, per_minute: usize) {
        self.server.lock().throttle.per_minute = Some(per_minute);
    }

    /// Makes this server a central that serves `node` at `/api/nodes/NAME/api/…`.
    ///
    /// Both servers log a forwarded request, but only the central's faults apply to it.
    pub fn join(&self, name: &str, node: &Simulator) {
        assert!(!std::ptr::eq(self, node), "a server cannot be its own node");
        self.server.lock().fleet.join(name, node.server.clone());
    }

    /// Changes how a node answers this central.
    pub fn set_node(&self, name: &str, link: NodeLink) {
        self.server.lock().fleet.nodes.get_mut(name).expect("the node has joined").link = link;
    }

    /// Whether a central may write this node's cron jobs and backup schedules. It may at first.
    pub fn set_host_access(&self, allowed: bool) {
        self.server.lock().fleet.denies_host_access = !allowed;
    }

    /// The status and body with which the web server answers a visitor of `domain`.
    pub fn visit(&self, domain: &str) -> (u16, String) {
        nginx::visit(&self.server.lock(), domain)
    }

    /// Drops a database behind Noust's back.
    pub fn drop_database(&self, engine: &str, name: &str) {
        assert!(self.server.lock().databases.destroy(engine, name), "there is no {engine} database {name}");
    }

    /// Removes an application's link from nginx's enabled sites behind Noust's back.
    pub fn remove_site_link(&self, domain: &str) {
        self.server.lock().applications.get_mut(domain).expect("the application exists").site = Site::Unlinked;
    }

    /// Rewrites a mounted file behind Noust's back, or without `content` deletes it.
    pub fn edit_file(&self, domain: &str, target: &str, content: Option<&str>) {
        let mut server = self.server.lock();
        let mount = server.applications.get_mut(domain).and_then(|application| application.mounts.get_mut(target));
        let mount = mount.expect("the file is mounted");
        (mount.content, mount.modified) = (content.map(str::to_owned), Instant::now());
    }

    /// Adds a commit to a branch of `site` or `hello`, named so or by URL, and returns the commit's id.
    pub fn push_commit(&self, repository: &str, branch: &str) -> String {
        self.server.lock().repositories.push(repository, branch).expect("the repository exists")
    }

    /// The id of the commit at the head of a branch of `site` or `hello`.
    pub fn head_commit(&self, repository: &str, branch: &str) -> String {
        self.server.lock().repositories.head_of(repository, branch).expect("the branch exists")
    }

    /// Holds every later write of a cron job or a backup schedule for a second person's approval.
    pub fn enable_approvals(&self) {
        self.server.lock().approvals.enabled = true;
    }

    /// Has the server run Noust 4.4.
    pub fn upgrade(&self) {
        self.server.lock().machine.is_newer = true;
    }

    /// On Noust 4.4: what becomes of a token's calls that take `permission`.
    pub fn set_policy(&self, permission: &'static str, in_production: Verdict, elsewhere: Verdict) {
        self.server.lock().approval_policy.0.insert(permission, [in_production, elsewhere]);
    }

    /// On Noust 4.4: a database that is asked for on `postgresql` lands on `postgresql@pg17`.
    pub fn make_instance_the_default(&self) {
        self.server.lock().databases.is_instance_the_default = true;
    }

    /// On Noust 4.4: the cron job is one that runs once.
    pub fn schedule_once(&self, name: &str) {
        self.server.lock().cron.get_mut(name).expect("the job exists").once = true;
    }

    /// On Noust 4.4: applications have no site, and are reached at their port.
    pub fn become_container_host(&self) {
        self.server.lock().machine.is_container_host = true;
    }

    /// For a manifest that was written for another server: any source, branch and commit exists, and any CPU quota fits.
    pub fn accommodate(&self) {
        let mut server = self.server.lock();
        (server.repositories.has_everything, server.machine.cores) = (true, 64);
    }

    /// Decides an approval request as the second person.
    pub fn decide_approval(&self, id: u64, approved: bool) {
        assert!(self.server.lock().approvals.decide(id, approved), "no approval request {id} is waiting");
    }

    /// Keeps jobs running, half done, until called with `false`.
    pub fn hold_jobs(&self, held: bool) {
        self.server.lock().jobs.hold_running(held);
    }

    /// Keeps jobs queued until called with `false`: the moment in which a creation is accepted but not yet listed.
    pub fn hold_queue(&self, held: bool) {
        self.server.lock().jobs.hold_queued(held);
    }

    /// Acts as a restart of the panel: jobs fail, a first deployment is left half-created, and a lock-out ends.
    pub fn interrupt_jobs(&self) {
        let mut server = self.server.lock();
        jobs::interrupt(&mut server);
        server.throttle.forgive();
    }

    /// Acts on the applications as a restart of the machine does.
    pub fn reboot(&self) {
        self.server.lock().applications.values_mut().for_each(Application::reboot);
    }

    /// Whether backups fail their verification from now on.
    pub fn damage_backups(&self, are_damaged: bool) {
        self.server.lock().archives.are_damaged = are_damaged;
    }

    /// Stops the panel as SIGSTOP does, until called with `false`. Connections are still accepted, but requests, jobs
    /// and events wait. Visitors are served as before.
    pub fn hang(&self, hangs: bool) {
        self.transport.hang(hangs);
    }

    /// Ages every application's process, which otherwise starts, crashes and is restarted at the real pace.
    pub fn hasten(&self, time: Duration) {
        self.server.lock().pass_time(time);
    }

    /// Arms a fault. Where several match a request, the first that is due strikes.
    pub fn inject(&self, fault: Fault) {
        self.server.lock().faults.arm(fault);
    }

    /// Disarms every fault. A request that already hangs goes on hanging.
    pub fn clear_faults(&self) {
        self.server.lock().faults.clear();
    }

    /// The armed faults that have not struck once.
    pub fn unused_faults(&self) -> Vec<Fault> {
        self.server.lock().faults.unused()
    }

    /// The requests received so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.server.lock().requests.clone()
    }

    /// The requests received so far, which are then forgotten.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.server.lock().requests)
    }

    /// How many event streams are open.
    pub fn event_listeners(&self) -> usize {
        self.server.lock().events.listeners()
    }

    /// Sends at once the `metrics` events that a quiet server sends every two seconds.
    pub fn send_figures(&self, count: usize) {
        let server = self.server.lock();
        (0..count).for_each(|_| server.events.emit("metrics", None, events::figures()));
    }

    /// All that is configured, keyed by name and free of ids and times, so that two snapshots can be compared.
    pub fn snapshot(&self) -> Value {
        snapshot::take(&self.server.lock())
    }
}
