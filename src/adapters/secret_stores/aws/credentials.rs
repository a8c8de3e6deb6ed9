//! Where AWS's chain finds credentials on this host. They open every secret, so they are the agent's own.

use std::path::PathBuf;

use crate::adapters::secret_stores::host::{setting, text_at};
use crate::adapters::secret_stores::{OwnSecrets, with_home};
use crate::model::secret::Secret;

const VARIABLES: [&str; 4] =
    ["AWS_SECRET_ACCESS_KEY", "SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"];
const TOKEN_FILES: [&str; 2] = ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"];
const PROFILE_FILES: [(&str, &str); 2] =
    [("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), ("AWS_CONFIG_FILE", "~/.aws/config")];

impl OwnSecrets {
    /// Files count by their content too: systemd may pass one as a credential.
    pub fn add_aws_credentials(&mut self) {
        let profile_files =
            PROFILE_FILES.map(|(variable, usual)| with_home(setting(variable).as_deref().unwrap_or(usual)));
        let profiles: Vec<_> = profile_files.iter().filter_map(|path| text_at(path)).collect();
        let in_profiles = |key| profiles.iter().flat_map(move |text| values_of(key, text.expose()));
        let token_files = TOKEN_FILES.into_iter().filter_map(setting).map(PathBuf::from);
        let token_files: Vec<_> =
            token_files.chain(in_profiles("web_identity_token_file").map(PathBuf::from)).collect();

        self.values.extend(VARIABLES.into_iter().filter_map(setting).map(Secret::new));
        self.values
            .extend(in_profiles("aws_secret_access_key").chain(in_profiles("aws_session_token")).map(Secret::new));
        self.values.extend(token_files.iter().filter_map(|path| text_at(path)));
        // The folder also holds the sessions of SSO.
        self.paths.extend(profile_files.into_iter().chain(token_files).chain([with_home("~/.aws")]));
    }
}

/// Of every profile, since one may take its credentials from another. A value may be followed by a comment.
fn values_of<'a>(key: &'a str, profiles: &'a str) -> impl Iterator<Item = &'a str> {
    let settings = profiles.lines().filter_map(|line| line.split_once('='));
    let wanted = settings.filter(move |(name, _)| name.trim().eq_ignore_ascii_case(key));
    wanted.filter_map(|(_, value)| value.split_whitespace().next())
}
