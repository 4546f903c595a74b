//! The certificates that the user trusts beside the system's: authorities, and servers' own.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use super::certificate::Certificate;
use super::is_loopback;

static TLS_CONFIG: OnceLock<ClientConfig> = OnceLock::new();

/// A file of certificates cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    /// It has none, though it may have a key.
    #[error("it holds no certificate. Give a PEM file with a line -----BEGIN CERTIFICATE-----")]
    NoCertificate,
    /// Its text is broken.
    #[error("it is not valid PEM: {0}")]
    Pem(#[from] pem::Error),
    /// A certificate in it is broken.
    #[error("a certificate in it cannot be read: {0}")]
    Certificate(#[from] Error),
}

/// Chooses the cryptography of every HTTP client in this process, other crates' too. Call it before the first is built.
pub fn install_crypto_provider() {
    crypto_provider().install_default().ok();
}

#[expect(
    deprecated,
    reason = "it has no post-quantum key exchange, but aws-lc takes over a minute to compile"
)]
fn crypto_provider() -> CryptoProvider {
    ring::default_provider()
}

/// Makes every client of this process trust the certificates in `pem` too. Call it once, before the first is built.
pub fn trust_certificates(pem: &[u8]) -> Result<(), TrustError> {
    let trusted = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
    if trusted.is_empty() {
        return Err(TrustError::NoCertificate);
    }
    let provider = Arc::new(crypto_provider());
    let chains = rustls_platform_verifier::Verifier::new_with_extra_roots(trusted.clone(), provider.clone())?;
    let verifier = Verifier { chains, trusted, algorithms: provider.signature_verification_algorithms };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    TLS_CONFIG.set(config).ok();
    Ok(())
}

/// `None` unless the user has given certificates.
pub(super) fn tls_config() -> Option<ClientConfig> {
    TLS_CONFIG.get().cloned()
}

/// Whether the failure with this text is one that trusting a certificate can end.
pub(crate) fn is_untrusted(failure: &str) -> bool {
    let has_any = |parts: &[&str]| parts.iter().any(|part| failure.contains(part));
    has_any(&["invalid peer certificate", "No CA certificates"])
        && !has_any(&["certificate expired", "not valid yet", "only valid for"])
}

/// Accepts a server whose certificate is one of the trusted ones, or leads to one of them or of the system's.
#[derive(Debug)]
struct Verifier {
    chains: rustls_platform_verifier::Verifier,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// The fields of `der`, if it is byte for byte one of the trusted certificates.
    fn as_trusted<'a>(&self, der: &'a CertificateDer) -> Option<Certificate<'a>> {
        self.trusted.iter().any(|trusted| trusted[..] == der[..]).then(|| Certificate::parse(der))?
    }

    /// `None` unless `der` is trusted and of version 1, whose key rustls does not find by itself.
    fn verify_with_version_1(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, Error>> {
        let key = self.as_trusted(der).filter(|certificate| certificate.is_version_1)?.public_key;
        Some(verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(certificate) = self.as_trusted(der) else {
            return self.chains.verify_server_cert(der, intermediates, name, ocsp_response, now);
        };
        check_dates(&certificate, now)?;
        if certificate.has_alternative_names {
            verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
        } else {
            check_common_name(certificate.common_name.unwrap_or("no host"), name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_with_version_1(message, der, signature)
            .unwrap_or_else(|| self.chains.verify_tls12_signature(message, der, signature))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_with_version_1(message, der, signature)
            .unwrap_or_else(|| self.chains.verify_tls13_signature(message, der, signature))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

fn check_dates(certificate: &Certificate, time: UnixTime) -> Result<(), CertificateError> {
    let [not_before, not_after] =
        [certificate.not_before, certificate.not_after].map(UnixTime::since_unix_epoch);
    if time < not_before {
        Err(CertificateError::NotValidYetContext { time, not_before })
    } else if time > not_after {
        Err(CertificateError::ExpiredContext { time, not_after })
    } else {
        Ok(())
    }
}

fn check_common_name(common_name: &str, expected: &ServerName) -> Result<(), CertificateError> {
    let host = expected.to_str();
    let wildcard = host.split_once('.').filter(|_| matches!(expected, ServerName::DnsName(_)));
    let is_match = common_name.eq_ignore_ascii_case(&host)
        || wildcard.is_some_and(|(_, domain)| common_name.eq_ignore_ascii_case(&format!("*.{domain}")))
        || (is_loopback(common_name) && is_loopback(&host));
    if is_match {
        return Ok(());
    }
    Err(CertificateError::NotValidForNameContext {
        expected: expected.to_owned(),
        presented: vec![common_name.into()],
    })
}
