//! From the settings to the SDK's clients: a region, the chain of credentials, the role, and where each service is.

use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_types::origin::Origin;
use aws_types::service_config::ServiceConfigKey;

use super::AwsError;
use crate::config;
use crate::model::names::ServerUrl;

/// What CloudTrail shows after the role's name.
const SESSION_NAME: &str = "noust-agent";

/// The clients share their credentials, which the SDK renews.
pub struct Session {
    pub region: Region,
    pub credentials: SharedCredentialsProvider,
    pub secrets_manager: aws_sdk_secretsmanager::Client,
    pub ssm: aws_sdk_ssm::Client,
}

impl Session {
    pub async fn open(settings: &config::Aws) -> Result<Self, AwsError> {
        let mut shared = load(settings).await;
        let region = shared.region().cloned().ok_or(AwsError::NoRegion)?;
        let mut credentials = shared.credentials_provider().ok_or(AwsError::NoCredentials)?;
        let endpoints = settings.endpoints.clone().unwrap_or_default();
        let or_common = |endpoint: Option<ServerUrl>| endpoint.or_else(|| settings.endpoint.clone());

        if let Some(role) = &settings.role {
            let sts = for_service(&shared, "STS", or_common(endpoints.sts))?;
            let mut assumed = AssumeRoleProvider::builder(&*role.arn).session_name(SESSION_NAME).configure(&sts);
            if let Some(id) = role.external_id.as_deref() {
                assumed = assumed.external_id(id);
            }
            credentials = SharedCredentialsProvider::new(assumed.build().await);
            shared = shared.into_builder().credentials_provider(credentials.clone()).build();
        }
        let secrets_manager = for_service(&shared, "Secrets Manager", or_common(endpoints.secrets_manager))?;
        let ssm = for_service(&shared, "SSM", or_common(endpoints.ssm))?;
        Ok(Self {
            region,
            credentials,
            secrets_manager: aws_sdk_secretsmanager::Client::new(&secrets_manager),
            ssm: aws_sdk_ssm::Client::new(&ssm),
        })
    }
}

async fn load(settings: &config::Aws) -> SdkConfig {
    let mut loader = aws_config::defaults(BehaviorVersion::latest());
    if let Some(region) = &settings.region {
        loader = loader.region(Region::new(region.to_string()));
    }
    if let Some(profile) = settings.profile.as_deref() {
        loader = loader.profile_name(profile);
    }
    loader.load().await
}

/// An address from the environment or a profile is held to the same rule as a configured one.
fn for_service(shared: &SdkConfig, service: &str, configured: Option<ServerUrl>) -> Result<SdkConfig, AwsError> {
    let Some(address) = configured.map(|url| url.to_string()).or_else(|| ambient_endpoint(shared, service)) else {
        return Ok(shared.clone());
    };
    let url: ServerUrl = address.parse().map_err(|reason| {
        AwsError::Unusable(format!("AWS_ENDPOINT_URL, or the profile's `endpoint_url`, for {service}: {reason}"))
    })?;
    let mut config = shared.to_builder().endpoint_url(address);
    // Otherwise the environment wins.
    config.insert_origin("endpoint_url", Origin::shared_config());
    if !url.is_tls() {
        // The SDK's own client obeys HTTP_PROXY, and a proxy would read the secret.
        config = config.http_client(aws_smithy_http_client::Builder::new().build_http());
    }
    Ok(config.build())
}

fn ambient_endpoint(shared: &SdkConfig, service: &str) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(service).env("AWS_ENDPOINT_URL").profile("endpoint_url");
    let of_service = key.build().ok().and_then(|key| shared.service_config()?.load_config(key));
    of_service.or_else(|| shared.endpoint_url().map(str::to_owned))
}
