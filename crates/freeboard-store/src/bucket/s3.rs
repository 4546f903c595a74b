//! A store's bucket in any S3-compatible service.

use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, io};

use freeboard_util::sync::lock;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientConfigKey, Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use crate::{Bucket, BucketEntry};

/// After a failure the service is left alone for this long, so that calls do not each wait for it.
const RESPITE: Duration = Duration::from_secs(5);
/// For a request, or for the next piece of its response.
const PATIENCE: Duration = Duration::from_secs(5);
/// An upload earns a second more for each this many bytes.
const LEAST_RATE: usize = 1 << 20;

/// The objects below one prefix of one bucket.
pub struct S3 {
    url: String,
    prefix: Path,
    builder: AmazonS3Builder,
    /// Made on first use. The runtime is its own, since a caller may be blocking a thread of any other.
    connection: OnceLock<Result<(Arc<AmazonS3>, Runtime), String>>,
    failed_at: Mutex<Option<(Instant, String)>>,
}

impl S3 {
    /// Of `s3://bucket/prefix`. The rest comes from the `AWS_…` variables.
    pub fn new(url: &str) -> Result<Self, String> {
        let place = url.strip_prefix("s3://").unwrap_or(url).trim_end_matches('/');
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        let is_name = !bucket.is_empty()
            && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        let prefix =
            Path::parse(prefix).ok().filter(|_| is_name).ok_or("it is not of the form s3://bucket/prefix")?;
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        let is_plain = endpoint(&builder).starts_with("http://");
        let backoff = BackoffConfig { init_backoff: Duration::from_millis(50), ..BackoffConfig::default() };
        let builder = builder
            .with_allow_http(is_plain)
            .with_disable_bulk_delete(true)
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "10m")
            .with_retry(RetryConfig { backoff, max_retries: 2, retry_timeout: PATIENCE });
        Ok(Self {
            url: format!("s3://{place}"),
            prefix,
            builder,
            connection: OnceLock::new(),
            failed_at: Mutex::default(),
        })
    }

    /// Differs from that of any other bucket or prefix.
    pub fn identity(&self) -> String {
        format!("{} {}", self.url, endpoint(&self.builder))
    }

    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(key.split('/').map(Into::into)).collect()
    }

    fn run<T: Send + 'static, F>(&self, work: impl FnOnce(Arc<AmazonS3>) -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        if let Some((_, cause)) = lock(&self.failed_at).as_ref().filter(|(at, _)| at.elapsed() < RESPITE) {
            return Err(io::Error::other(cause.clone()));
        }
        let outcome = self.attempt(work);
        let failure = outcome.as_ref().err().map(|error| (Instant::now(), one_line(error)));
        match (std::mem::replace(&mut *lock(&self.failed_at), failure.clone()), failure) {
            (None, Some((_, cause))) => tracing::warn!(
                "{} fails, and nothing is kept there until it works. Check the bucket and the AWS_ variables: {cause}",
                self.url
            ),
            (Some(_), None) => tracing::info!("{} works again", self.url),
            _ => {}
        }
        outcome
    }

    fn attempt<T: Send + 'static, F>(&self, work: impl FnOnce(Arc<AmazonS3>) -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        let connect = || {
            let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
            let service = self.builder.clone().build().map_err(|error| error.to_string())?;
            Ok((service.into(), runtime.map_err(|error| error.to_string())?))
        };
        let connection =
            self.connection.get_or_init(connect).as_ref().map_err(|cause| io::Error::other(cause.clone()));
        connection.and_then(|(service, runtime)| {
            let ((sender, outcome), work) = (mpsc::channel(), work(Arc::clone(service)));
            runtime.spawn(async move { sender.send(work.await).ok() });
            outcome.recv().map_err(io::Error::other)?
        })
    }

    /// Returns whether it was written.
    fn write(&self, key: &str, bytes: Vec<u8>, mode: PutMode) -> io::Result<bool> {
        let (path, patience) =
            (self.path(key), PATIENCE + Duration::from_secs((bytes.len() / LEAST_RATE) as u64));
        self.run(|service| async move {
            match timeout(patience, service.put_opts(&path, bytes.into(), mode.into())).await? {
                Err(Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(false),
                written => written.map(|_| true).map_err(io::Error::other),
            }
        })
    }
}

impl Bucket for S3 {
    fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        let path = self.path(key);
        self.run(|service| async move {
            let Some(found) = if_present(timeout(PATIENCE, service.get(&path)).await?)? else {
                return Ok(None);
            };
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(usize::try_from(found.meta.size).unwrap_or(usize::MAX))?;
            let mut pieces = found.into_stream();
            while let Some(piece) = timeout(PATIENCE, pieces.try_next()).await?.map_err(io::Error::other)? {
                bytes.extend_from_slice(&piece);
            }
            Ok(Some(bytes))
        })
    }

    fn modified(&self, key: &str) -> io::Result<Option<SystemTime>> {
        let path = self.path(key);
        self.run(|service| async move {
            Ok(if_present(timeout(PATIENCE, service.head(&path)).await?)?
                .map(|found| found.last_modified.into()))
        })
    }

    fn put(&self, key: &str, bytes: Vec<u8>) -> io::Result<()> {
        self.write(key, bytes, PutMode::Overwrite).map(drop)
    }

    fn create(&self, key: &str, bytes: Vec<u8>) -> io::Result<bool> {
        self.write(key, bytes, PutMode::Create)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<BucketEntry>> {
        let (path, prefix_len) = (self.path(folder), self.prefix.as_ref().len());
        self.run(|service| async move {
            let (mut listing, mut entries) = (service.list(Some(&path)), Vec::new());
            while let Some(found) = timeout(PATIENCE, listing.try_next()).await?.map_err(io::Error::other)? {
                let key = found
                    .location
                    .as_ref()
                    .get(prefix_len..)
                    .unwrap_or_default()
                    .trim_start_matches('/')
                    .into();
                entries.push(BucketEntry { key, len: found.size, modified: found.last_modified.into() });
            }
            Ok(entries)
        })
    }

    fn delete(&self, key: &str) -> io::Result<()> {
        let path = self.path(key);
        // A right to write without one to delete must not stop the writing.
        self.attempt(|service| async move {
            if_present(timeout(PATIENCE, service.delete(&path)).await?).map(drop)
        })
        .inspect_err(|error| tracing::warn!("nothing can be removed from {}: {}", self.url, one_line(error)))
    }
}

impl fmt::Debug for S3 {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.url)
    }
}

fn endpoint(builder: &AmazonS3Builder) -> String {
    [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key))
        .unwrap_or_default()
}

fn one_line(error: &io::Error) -> String {
    error.to_string().replace(char::is_control, " ")
}

fn if_present<T>(outcome: Result<T, Error>) -> io::Result<Option<T>> {
    match outcome {
        Err(Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(io::Error::other),
    }
}
