//! API tokens.

use std::iter;

use serde_json::{Value, json};

use super::{Caller, roles};
use crate::simulator::clock::Instant;

/// The kinds of token that an operator can create.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// Scope `read`, with no owner.
    Read,
    /// Scope `deploy`, with no owner.
    Deploy,
    /// Scope `admin`, with no owner, and therefore with sudo mode.
    Admin,
    /// Scope `admin`, owned by an administrator, without sudo mode.
    NoSudo,
    /// Scope `admin`, without sudo mode, bound to the team `acme`, which is created with it.
    Team,
    /// Owned by an administrator, without sudo mode, and with only these permissions.
    Narrow(&'static [&'static str]),
    /// The same, with sudo mode.
    NarrowWithSudo(&'static [&'static str]),
}

impl TokenKind {
    pub(crate) fn team(self) -> Option<&'static str> {
        (self == Self::Team).then_some("acme")
    }

    fn caller(self, id: usize) -> Caller {
        let (label, scope, permissions) = match self {
            Self::Read => ("read", "read", roles::viewer()),
            Self::Deploy => ("deploy", "deploy", roles::deployer()),
            Self::Admin => ("admin", "admin", roles::everything()),
            Self::NoSudo => ("nosudo", "admin", roles::administrator()),
            Self::Team => ("team", "admin", roles::team_owner()),
            Self::Narrow(listed) | Self::NarrowWithSudo(listed) => {
                let permissions = listed.iter().copied().chain(["self"]).collect();
                ("narrow", roles::scope_of(&permissions), permissions)
            }
        };
        let has_sudo = !matches!(self, Self::NoSudo | Self::Team | Self::Narrow(_));
        let is_owned = !has_sudo || matches!(self, Self::NarrowWithSudo(_));
        let name = format!("{label}-{id}");
        Caller { name, scope, permissions, has_sudo, is_owned, team: self.team(), ..Caller::default() }
    }
}

pub struct Token {
    id: usize,
    secret: String,
    caller: Caller,
    created_at: Instant,
    pub expires_at: Option<Instant>,
    pub revoked_at: Option<Instant>,
}

impl Token {
    fn is_valid(&self) -> bool {
        self.revoked_at.is_none() && !self.expires_at.is_some_and(Instant::has_passed)
    }

    fn describe(&self) -> Value {
        let Caller { name, scope, permissions, is_owned, team, .. } = &self.caller;
        json!({
            "id": self.id,
            "name": name,
            "scope": scope,
            "created_at": self.created_at.epoch_secs(),
            "expires_at": self.expires_at.map(Instant::epoch_secs),
            "revoked_at": self.revoked_at.map(Instant::epoch_secs),
            "owner_account_id": is_owned.then_some(self.id),
            "permissions": is_owned.then_some(permissions),
            "allow_elevated": is_owned.then_some(self.caller.has_sudo),
            "bound": team,
        })
    }
}

#[derive(Default)]
pub struct Tokens(Vec<Token>);

impl Tokens {
    pub fn issue(&mut self, kind: TokenKind) -> String {
        let id = self.0.len() + 1;
        let secret = format!("noust_tok_{}", iter::repeat_with(fastrand::alphanumeric).take(43).collect::<String>());
        let (caller, created_at) = (kind.caller(id), Instant::now());
        self.0.push(Token { id, secret: secret.clone(), caller, created_at, expires_at: None, revoked_at: None });
        secret
    }

    pub fn find_mut(&mut self, secret: &str) -> Option<&mut Token> {
        self.0.iter_mut().find(|token| token.secret == secret)
    }

    pub fn authenticate(&self, secret: &str) -> Option<Caller> {
        self.0.iter().find(|token| token.secret == secret && token.is_valid()).map(|token| token.caller.clone())
    }

    /// Newest first. An owned token sees only its owner's, and here each owner has one.
    pub fn visible_to(&self, caller: &Caller) -> Vec<Value> {
        let visible = self.0.iter().rev().filter(|token| !caller.is_owned || token.caller.name == caller.name);
        visible.map(Token::describe).collect()
    }
}
