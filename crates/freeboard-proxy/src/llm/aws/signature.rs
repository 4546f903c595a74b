//! Signs a request again. A signature of version 4 covers the host and the body, and a proxy changes both.

use std::error::Error;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use hyper::header::{AUTHORIZATION, HeaderValue};
use hyper::{HeaderMap, Method};

const BODY_HASH_HEADER: &str = "x-amz-content-sha256";

/// What the client's signature says of itself.
pub(crate) struct ClientSignature {
    pub(crate) key_id: String,
    region: String,
    service: String,
    signed_headers: String,
}

impl ClientSignature {
    /// `None` if the request is not signed.
    pub(crate) fn of(headers: &HeaderMap) -> Option<Self> {
        let fields = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("AWS4-HMAC-SHA256 ")?;
        let field = |name: &str| fields.split(',').find_map(|field| field.trim().strip_prefix(name));
        let [key_id, _date, region, service, _] = Vec::from_iter(field("Credential=")?.split('/'))[..] else {
            return None;
        };
        Some(Self {
            key_id: key_id.into(),
            region: region.into(),
            service: service.into(),
            signed_headers: field("SignedHeaders=")?.into(),
        })
    }

    /// Puts in `headers` a signature by `keys`, for the same region, service and headers as the client's.
    pub(crate) fn replace(
        &self,
        keys: Credentials,
        method: &Method,
        url: &str,
        headers: &mut HeaderMap,
        body: &[u8],
    ) -> Result<(), Box<dyn Error>> {
        let mut settings = SigningSettings::default();
        if headers.contains_key(BODY_HASH_HEADER) {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        for name in [AUTHORIZATION.as_str(), BODY_HASH_HEADER, "x-amz-date", "x-amz-security-token"] {
            headers.remove(name);
        }
        let identity = keys.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(&self.service)
            .time(SystemTime::now())
            .settings(settings)
            .build()?;
        let signed = headers
            .iter()
            .filter(|(name, _)| self.signed_headers.split(';').any(|signed| signed == name.as_str()))
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let request = SignableRequest::new(method.as_str(), url, signed, SignableBody::Bytes(body))?;
        let (instructions, _) = sign(request, &parameters.into())?.into_parts();
        for header in instructions.into_parts().0 {
            headers.insert(header.name(), HeaderValue::from_str(header.value())?);
        }
        Ok(())
    }
}
