//! What GitHub does for an app: it checks its JSON Web Token, and issues tokens that expire.

use std::collections::BTreeMap;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, TimeDelta, Utc};

use super::api::refusal;
use crate::reporting::listener::{Request, reply, with_headers};
use crate::rig::*;

pub const ID: u64 = 1234;
pub const SLUG: &str = "deployer";
const INSTALLATION: &str = "56";
const TOKEN_PREFIX: &str = "ghs_minted-for-the-app-";

pub struct App {
    public_key: UnparsedPublicKey<Vec<u8>>,
    pub is_installed: bool,
    /// Those of the next token.
    pub permissions: Vec<&'static str>,
    pub lifetime: TimeDelta,
    /// How far GitHub's clock is ahead of the agent's.
    pub skew: TimeDelta,
    pub fails_to_issue: bool,
    /// So that the API is the first to refuse a token, and not git.
    pub expires_at_the_next_write: bool,
    pub tokens_asked_for: usize,
    /// Tokens that were issued while an earlier one had a second or more left.
    pub early_renewals: usize,
    /// Requests with a token that had expired, or was never issued.
    pub unauthenticated: usize,
    tokens: BTreeMap<String, Token>,
}

struct Token {
    expires_at: DateTime<Utc>,
    permissions: Vec<&'static str>,
}

/// With its file, as Windows would save it.
pub fn new_key() -> (RsaKeyPair, String) {
    let key = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
    let body = BASE64_STANDARD.encode(key.as_der().unwrap().as_ref());
    let lines: Vec<_> = body.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    let label = "PRIVATE KEY";
    (key, format!("\u{feff}-----BEGIN {label}-----\r\n{}\r\n-----END {label}-----\r\n", lines.join("\r\n")))
}

/// A part of the key, and the start of each token, of git's form of it, and of each JSON Web Token.
pub fn secrets(pem: &str) -> [String; 4] {
    let basic = BASE64_STANDARD.encode(format!("x-access-token:{}", &TOKEN_PREFIX[..12]));
    [pem.lines().nth(10).unwrap().into(), TOKEN_PREFIX.into(), basic, BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"RS25"#)]
}

impl App {
    pub fn new(key: &RsaKeyPair) -> Self {
        Self {
            public_key: UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref().to_vec()),
            is_installed: true,
            permissions: vec!["contents=read", "contents=write", "pull_requests=write", "statuses=write"],
            lifetime: TimeDelta::hours(1),
            skew: TimeDelta::zero(),
            fails_to_issue: false,
            expires_at_the_next_write: false,
            tokens_asked_for: 0,
            early_renewals: 0,
            unauthenticated: 0,
            tokens: BTreeMap::new(),
        }
    }

    pub fn first_token(&self) -> String {
        self.tokens.keys().next().unwrap().clone()
    }

    pub fn expire_tokens(&mut self) {
        let now = self.now();
        self.tokens.values_mut().for_each(|token| token.expires_at = now);
    }

    pub(super) fn refuse_fetch(&mut self, request: &Request) -> Option<Response> {
        let pair = request.header("authorization").strip_prefix("Basic ").unwrap_or_default();
        let pair = String::from_utf8(BASE64_STANDARD.decode(pair).unwrap()).unwrap();
        self.refuse_token(pair.strip_prefix("x-access-token:").unwrap_or_default(), Some("contents=read"))
    }

    /// `None` for a request that the rest of the API is to answer.
    pub(super) fn answer(&mut self, request: &Request) -> Option<Response> {
        let bearer = request.header("authorization").strip_prefix("Bearer ").unwrap_or_default();
        let words: Vec<_> = request.uri.path().strip_prefix("/api/v3/")?.split('/').collect();
        let permission = match (request.method.as_str(), &words[..]) {
            (_, ["app", ..] | ["repos", _, _, "installation"]) => {
                let answer = self.refuse_proof(bearer).unwrap_or_else(|| self.answer_the_app(&words, request));
                let date = self.now().format("%a, %d %b %Y %T GMT").to_string();
                return Some(with_headers(answer, &[("date", &date)]));
            }
            (_, ["user"]) => Some("a person's token"),
            ("GET", _) => None,
            (_, ["repos", _, _, "statuses", ..]) => Some("statuses=write"),
            (_, ["repos", _, _, "git", ..]) => Some("contents=write"),
            _ => Some("pull_requests=write"),
        };
        if permission.is_some() && std::mem::take(&mut self.expires_at_the_next_write) {
            self.expire_tokens();
        }
        self.refuse_token(bearer, permission)
    }

    fn answer_the_app(&mut self, words: &[&str], request: &Request) -> Response {
        match (request.method.as_str(), words) {
            ("GET", ["app"]) => reply(200, json!({ "id": ID, "slug": SLUG })),
            _ if !self.is_installed => refusal(404, "Not Found"),
            ("GET", ["repos", "acme", "infra", _]) => reply(200, json!({ "id": INSTALLATION.parse::<u64>().unwrap() })),
            ("POST", ["app", "installations", INSTALLATION, "access_tokens"]) => self.issue(request),
            _ => refusal(404, "Not Found"),
        }
    }

    fn issue(&mut self, request: &Request) -> Response {
        self.tokens_asked_for += 1;
        if self.fails_to_issue {
            return refusal(500, &format!("Nothing for {}", request.header("authorization")));
        }
        if request.json() != json!({ "repositories": ["infra"] }) {
            return refusal(422, "The token is not for this repository alone");
        }
        let soon = self.now() + TimeDelta::seconds(1);
        self.early_renewals += usize::from(self.tokens.values().any(|token| soon < token.expires_at));
        let (token, expires_at) = (format!("{TOKEN_PREFIX}{}", self.tokens.len()), self.now() + self.lifetime);
        self.tokens.insert(token.clone(), Token { expires_at, permissions: self.permissions.clone() });
        reply(201, json!({ "token": token, "expires_at": expires_at }))
    }

    fn refuse_proof(&self, proof: &str) -> Option<Response> {
        let decoded = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
        let (message, signature) = proof.rsplit_once('.').unwrap();
        let (header, claims) = message.split_once('.').unwrap();
        let [header, claims] = [header, claims].map(|part| serde_json::from_slice::<Value>(&decoded(part)).unwrap());
        let seconds_to = |claim: &str| claims[claim].as_i64().unwrap() - self.now().timestamp();
        if claims["iss"] != ID {
            Some(refusal(404, "Integration not found"))
        } else if header["alg"] != "RS256" || self.public_key.verify(message.as_bytes(), &decoded(signature)).is_err() {
            Some(refusal(401, &format!("A JSON web token could not be decoded: {proof}")))
        } else if seconds_to("iat") > 0 || !(1..=600).contains(&seconds_to("exp")) {
            Some(refusal(401, "The claim 'iat' or 'exp' is out of range"))
        } else {
            None
        }
    }

    /// Each refusal quotes the token, which the agent must not repeat.
    fn refuse_token(&mut self, given: &str, permission: Option<&str>) -> Option<Response> {
        let Some(token) = self.tokens.get(given).filter(|token| self.now() < token.expires_at) else {
            self.unauthenticated += 1;
            return Some(refusal(401, &format!("Bad credentials: {given}")));
        };
        let missing = permission.filter(|permission| !token.permissions.contains(permission))?;
        let refusal = refusal(403, &format!("Resource not accessible by integration: {given}"));
        Some(with_headers(refusal, &[("x-accepted-github-permissions", missing)]))
    }

    fn now(&self) -> DateTime<Utc> {
        Utc::now() + self.skew
    }
}
