//! Building the SDK's client from options and the environment.

use super::S3Options;
use crate::{Code, Error, Result};
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::{
    BehaviorVersion, Builder, Region, RequestChecksumCalculation, ResponseChecksumValidation,
    SharedHttpClient, StalledStreamProtectionConfig, retry::RetryConfig, timeout::TimeoutConfig,
};
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode};
use aws_smithy_http_client::{Connector, proxy::ProxyConfig};
use aws_types::service_config::ServiceConfigKey;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::path::{Path, PathBuf};
use std::time::Duration;

const DEFAULT_REGION: &str = "us-east-1";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

fn bad_setting(object: &str, cause: &str) -> Error {
    Error::new(Code::BadArgument, object).with_cause(cause)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The client, and its endpoint if that is not AWS.
pub(super) async fn from_environment(options: S3Options) -> Result<(Client, Option<String>)> {
    let ca_bundle = options.ca_bundle.or_else(|| variable("AWS_CA_BUNDLE").map(PathBuf::from));
    let given = options
        .endpoint
        .or_else(|| variable("AWS_ENDPOINT_URL_S3"))
        .or_else(|| variable("AWS_ENDPOINT_URL"));
    let endpoint = match given {
        None => endpoint_of_profile().await?,
        given => given,
    };
    let http = http_client(ca_bundle.as_deref(), endpoint.as_deref().is_some_and(is_loopback))?;
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http);
    // Otherwise the loader's own chain finds the region: only it has an HTTP client for instance metadata.
    // Another server's region is not this machine's, so that is not asked for one.
    if options.region.is_some() || endpoint.is_some() {
        let regions = RegionProviderChain::first_try(options.region.map(Region::new))
            .or_else(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::new());
        loader = loader.region(regions.or_else(DEFAULT_REGION));
    }
    if let Some(credentials) = options.credentials {
        loader = loader.credentials_provider(credentials.0);
    }
    let shared = loader.load().await;
    let mut config = Builder::from(&shared);
    if shared.region().is_none() {
        config = config.region(Region::new(DEFAULT_REGION));
    }
    if let Some(endpoint) = &endpoint {
        check_endpoint(endpoint)?;
        config = config.endpoint_url(endpoint).force_path_style(!options.virtual_hosted);
    }
    Ok((Client::from_conf(config.build()), endpoint))
}

/// The profile's endpoint for S3, or else its one for all services. Nothing here asks a server.
async fn endpoint_of_profile() -> Result<Option<String>> {
    let profile = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http_client(None, true)?)
        .region(DEFAULT_REGION)
        .no_credentials()
        .load()
        .await;
    let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL");
    let key = key.profile("endpoint_url").build().ok();
    let own = profile.service_config().zip(key).and_then(|(config, key)| config.load_config(key));
    Ok(own.or_else(|| profile.endpoint_url().map(Into::into)))
}

pub(super) fn in_region(client: &Client, region: &str) -> Client {
    Client::from_conf(client.config().to_builder().region(Region::new(region.to_owned())).build())
}

fn check_endpoint(endpoint: &str) -> Result<()> {
    if endpoint.contains('@') {
        return Err(bad_setting(
            "",
            "the S3 endpoint holds a user name or password, which belong in the credentials",
        ));
    }
    if !["http://", "https://"].iter().any(|scheme| endpoint.starts_with(scheme)) {
        return Err(bad_setting(endpoint, "an S3 endpoint starts with https:// or http://"));
    }
    Ok(())
}

fn is_loopback(endpoint: &str) -> bool {
    let host = endpoint.split_once("://").map_or("", |(_, host)| host);
    ["127.", "localhost", "[::1]"].iter().any(|start| host.starts_with(start))
}

fn http_client(ca_bundle: Option<&Path>, loopback: bool) -> Result<SharedHttpClient> {
    let mut trust = TrustStore::default();
    if let Some(path) = ca_bundle {
        trust.add_pem_certificate(read_certificates(path)?);
    }
    let tls = TlsContext::builder()
        .with_trust_store(trust)
        .build()
        .map_err(|error| bad_setting("", &error.to_string()))?;
    Ok(aws_smithy_http_client::Builder::new().build_with_connector_fn(
        move |settings, components| {
            let mut connector = Connector::builder().enable_tcp_nodelay(true);
            connector.set_connector_settings(settings.cloned());
            connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
            connector.set_proxy_config((!loopback).then(ProxyConfig::from_env));
            connector
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .tls_context(tls.clone())
                .build()
        },
    ))
}

/// Checks the file here, because the SDK panics on a bad one.
fn read_certificates(path: &Path) -> Result<Vec<u8>> {
    let bad = |cause: &str| {
        bad_setting(&path.to_string_lossy(), &format!("the CA bundle cannot be used: {cause}"))
    };
    let file = std::fs::read(path).map_err(|error| bad(&error.to_string()))?;
    let (pem, mut roots) =
        (file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&file), rustls::RootCertStore::empty());
    for certificate in CertificateDer::pem_slice_iter(pem) {
        roots
            .add(certificate.map_err(|error| bad(&error.to_string()))?)
            .map_err(|error| bad(&error.to_string()))?;
    }
    if roots.is_empty() { Err(bad("it holds no certificate in PEM form")) } else { Ok(pem.into()) }
}

/// Turns off the SDK's retries, timeouts and checksum trailers, so that they do not stack on ours.
/// Also says whether the user lets us send checksums.
pub(super) fn tamed(client: &Client) -> (Client, bool) {
    let checksums = client.config().request_checksum_calculation()
        != Some(&RequestChecksumCalculation::WhenRequired);
    let timeouts = TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT);
    let timeouts = timeouts
        .disable_read_timeout()
        .disable_operation_timeout()
        .disable_operation_attempt_timeout();
    let config = (client.config().to_builder())
        .retry_config(RetryConfig::disabled())
        .timeout_config(timeouts.build())
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
        .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    (Client::from_conf(config.build()), checksums)
}

#[test]
fn a_bucket_is_in_the_path_unless_it_is_to_be_in_the_host_name() {
    use aws_sdk_s3::presigning::PresigningConfig;
    // Signing a URL sends no request.
    let url = async |endpoint: &str, virtual_hosted| {
        let options = S3Options {
            endpoint: Some(endpoint.into()),
            credentials: Some(super::Credentials::new("key", "secret", None)),
            virtual_hosted,
            ..S3Options::default()
        };
        let (client, _) = from_environment(options).await.unwrap();
        let lifetime = PresigningConfig::expires_in(CONNECT_TIMEOUT).unwrap();
        let request = client.get_object().bucket("logs").key("a").presigned(lifetime).await;
        request.unwrap().uri().split('?').next().unwrap().to_owned()
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        assert_eq!(url("http://localhost", false).await, "http://localhost/logs/a");
        assert_eq!(url("http://localhost", true).await, "http://logs.localhost/a");
        assert_eq!(url("http://127.0.0.1", true).await, "http://127.0.0.1/logs/a");
    });
}
