//! A store's bucket in any S3-compatible service.

use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, io};

use freeboard_util::sync::lock;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientConfigKey, Error, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig,
};
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};

use super::health::{Health, Outcome, Report};
use crate::{Bucket, BucketEntry};

const CONFLICT: u16 = 409;
/// With these a service refuses one key for a while: a conflict, too many requests, and "slow down".
const BUSY_STATUSES: [u16; 3] = [CONFLICT, 429, 503];
/// The pauses before a write that met a conflict is tried again.
const CONFLICT_PAUSES_MS: [u64; 5] = [50, 100, 200, 400, 800];
/// The wait for a request, or for the next chunk of its response.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// An upload earns a second more for each this many bytes.
const MIN_UPLOAD_RATE: usize = 1 << 20;

struct S3Connection {
    service: Arc<AmazonS3>,
    runtime: Runtime,
}

/// A URL does not name a bucket.
#[derive(Debug, thiserror::Error)]
#[error("it is not of the form s3://bucket/prefix")]
pub struct InvalidBucketUrl;

/// The objects below one prefix of one bucket.
pub struct S3 {
    url: String,
    prefix: Path,
    builder: AmazonS3Builder,
    /// Made on first use. The runtime is its own, since a caller may be blocking a thread of any other.
    connection: OnceLock<Result<S3Connection, Arc<io::Error>>>,
    health: Mutex<Health>,
}

impl S3 {
    /// Opens `s3://bucket/prefix`. Endpoint and credentials come from the `AWS_…` variables.
    pub fn new(url: &str) -> Result<Self, InvalidBucketUrl> {
        let location = url.strip_prefix("s3://").unwrap_or(url).trim_end_matches('/');
        let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
        let is_valid_name = !bucket.is_empty()
            && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        let prefix = Path::parse(prefix).ok().filter(|_| is_valid_name).ok_or(InvalidBucketUrl)?;
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        let is_plain_http = endpoint(&builder).starts_with("http://");
        let backoff = BackoffConfig { init_backoff: Duration::from_millis(50), ..BackoffConfig::default() };
        let builder = builder
            .with_allow_http(is_plain_http)
            .with_disable_bulk_delete(true)
            .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "10m")
            .with_retry(RetryConfig { backoff, max_retries: 2, retry_timeout: REQUEST_TIMEOUT });
        Ok(Self {
            url: format!("s3://{location}"),
            prefix,
            builder,
            connection: OnceLock::new(),
            health: Mutex::default(),
        })
    }

    /// A text that differs for any other bucket or prefix.
    pub fn identity(&self) -> String {
        format!("{} {}", self.url, endpoint(&self.builder))
    }

    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(key.split('/').map(Into::into)).collect()
    }

    /// Like [`Self::attempt`] for a request about `key`, but backs off while the service is down, and logs failures.
    fn run<T: Send + 'static, F>(&self, key: &str, work: impl FnOnce(Arc<AmazonS3>) -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        if let Some(cause) = lock(&self.health).outage(Instant::now()) {
            return Err(io::Error::other(cause));
        }
        let result = self.attempt(work);
        let outcome = match &result {
            Ok(_) => Outcome::Succeeded,
            Err(error) if status_of(error).is_some_and(|status| BUSY_STATUSES.contains(&status)) => {
                Outcome::Busy { key, cause: one_line(error) }
            }
            Err(error) => Outcome::Failed(one_line(error)),
        };
        let report = lock(&self.health).note(outcome, Instant::now());
        match report {
            Some(Report::Down(cause)) => tracing::warn!(
                "{} is failing, and nothing is stored there until it recovers. Check the bucket and the \
                 AWS_ variables: {cause}",
                self.url
            ),
            Some(Report::Busy(cause)) => {
                tracing::warn!("{} was too busy for one object. Others are still tried: {cause}", self.url);
            }
            Some(Report::Recovered) => tracing::info!("{} works again", self.url),
            None => {}
        }
        result
    }

    /// Runs `work` on the runtime, and waits for it.
    fn attempt<T: Send + 'static, F>(&self, work: impl FnOnce(Arc<AmazonS3>) -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        let connection = self.connection.get_or_init(|| self.connect().map_err(Arc::new));
        let S3Connection { service, runtime } =
            connection.as_ref().map_err(|error| io::Error::other(Arc::clone(error)))?;
        let (sender, outcome) = mpsc::channel();
        let work = work(Arc::clone(service));
        runtime.spawn(async move { sender.send(work.await).ok() });
        outcome.recv().map_err(io::Error::other)?
    }

    fn connect(&self) -> io::Result<S3Connection> {
        let service = self.builder.clone().build().map_err(io::Error::other)?.into();
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        Ok(S3Connection { service, runtime })
    }

    /// Returns whether it was written.
    fn write(&self, key: &str, bytes: Vec<u8>, mode: PutMode) -> io::Result<bool> {
        let path = self.path(key);
        let upload_timeout = REQUEST_TIMEOUT + Duration::from_secs((bytes.len() / MIN_UPLOAD_RATE) as u64);
        let payload = PutPayload::from(bytes);
        self.run(key, |service| async move {
            let mut pauses = CONFLICT_PAUSES_MS.into_iter().map(Duration::from_millis);
            loop {
                let put = service.put_opts(&path, payload.clone(), mode.clone().into());
                match timeout(upload_timeout, put).await? {
                    Ok(_) => return Ok(true),
                    // Another write to the key is under way, and may yet fail. `object_store` calls that "exists".
                    Err(error) if status_of(&error) == Some(CONFLICT) => match pauses.next() {
                        Some(pause) => sleep(pause).await,
                        None => return Err(io::Error::other(error)),
                    },
                    Err(Error::AlreadyExists { .. }) if mode == PutMode::Create => return Ok(false),
                    Err(error) => return Err(io::Error::other(error)),
                }
            }
        })
    }
}

impl Bucket for S3 {
    fn get(&self, key: &str) -> io::Result<Option<Vec<u8>>> {
        let path = self.path(key);
        self.run(key, |service| async move {
            let Some(found) = if_found(timeout(REQUEST_TIMEOUT, service.get(&path)).await?)? else {
                return Ok(None);
            };
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(usize::try_from(found.meta.size).unwrap_or(usize::MAX))?;
            let mut chunks = found.into_stream();
            while let Some(chunk) =
                timeout(REQUEST_TIMEOUT, chunks.try_next()).await?.map_err(io::Error::other)?
            {
                bytes.extend_from_slice(&chunk);
            }
            Ok(Some(bytes))
        })
    }

    fn modified(&self, key: &str) -> io::Result<Option<SystemTime>> {
        let path = self.path(key);
        self.run(key, |service| async move {
            Ok(if_found(timeout(REQUEST_TIMEOUT, service.head(&path)).await?)?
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
        let path = self.path(folder);
        let prefix_len = self.prefix.as_ref().len();
        self.run(folder, |service| async move {
            let mut listing = service.list(Some(&path));
            let mut entries = Vec::new();
            while let Some(found) =
                timeout(REQUEST_TIMEOUT, listing.try_next()).await?.map_err(io::Error::other)?
            {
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
        let outcome = self.attempt(|service| async move {
            if_found(timeout(REQUEST_TIMEOUT, service.delete(&path)).await?).map(drop)
        });
        if let Err(error) = &outcome {
            tracing::warn!("nothing can be removed from {}: {}", self.url, one_line(error));
        }
        outcome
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

/// The HTTP status behind `error`. `object_store` does not export the type that has it, so it is read from the text.
fn status_of(error: &(dyn std::error::Error + 'static)) -> Option<u16> {
    std::iter::successors(Some(error), |error| error.source()).find_map(|cause| {
        cause.to_string().strip_prefix("Server returned non-2xx status code: ")?.get(..3)?.parse().ok()
    })
}

fn one_line(error: &io::Error) -> String {
    error.to_string().replace(char::is_control, " ")
}

fn if_found<T>(outcome: Result<T, Error>) -> io::Result<Option<T>> {
    match outcome {
        Err(Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(io::Error::other),
    }
}
