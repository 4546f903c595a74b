//! An S3 service that refuses single keys for a while.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use crate::support::http::{respond, serve};
use crate::support::{FREEBOARD, Home, StdioProxy, numbered_lines, scripted_server};

#[derive(Default)]
struct Service {
    objects: HashMap<String, Vec<u8>>,
    /// The statuses for the next writes.
    refusals: VecDeque<u16>,
}

impl Service {
    fn count(&self, part: &str) -> usize {
        self.objects.keys().filter(|key| key.contains(part)).count()
    }
}

fn start(home: &Home) -> (Arc<Mutex<Service>>, StdioProxy) {
    let service = Arc::<Mutex<Service>>::default();
    let shared = Arc::clone(&service);
    let endpoint = serve(move |request, mut stream| {
        let mut service = shared.lock().unwrap();
        let key = request.path().to_owned();
        let (status, body) = if key.contains("list-type") {
            (200, b"<ListBucketResult></ListBucketResult>".into())
        } else if !request.head.starts_with("PUT") {
            service.objects.get(&key).map_or((404, Vec::new()), |object| (200, object.clone()))
        } else if let Some(status) = service.refusals.pop_front() {
            (status, Vec::new())
        } else {
            service.objects.insert(key, request.body);
            (200, Vec::new())
        };
        respond(&mut stream, status, "etag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n", body);
    });
    let mut command = home.command(FREEBOARD);
    command.envs([
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_REGION", "auto"),
    ]);
    command.env("AWS_ENDPOINT_URL", endpoint).args(["mcp", "--store", "s3://b/p", "--", scripted_server()]);
    (service, StdioProxy::spawn_scripted(&mut command))
}

#[test]
fn a_key_that_is_refused_does_not_close_the_store() {
    let home = Home::new();
    let (service, mut proxy) = start(&home);
    let first = proxy.call_returning_text(numbered_lines(9000)).handle();
    for (status, tries) in [(429, 3), (503, 3), (409, 6)] {
        service.lock().unwrap().refusals = vec![status; tries].into();
        let refused = proxy.call_returning_text(numbered_lines(8000)).assert_says(&["cannot be reached"]);
        assert!(refused.handles().is_empty());
        proxy.call_returning_text(numbered_lines(9000 + usize::from(status))).handle();
    }
    assert_eq!(service.lock().unwrap().count("/content/"), 4);

    service.lock().unwrap().refusals = vec![429; 3].into();
    assert_eq!(proxy.call_returning_text(numbered_lines(9000)).handle(), first, "it is there already");
}

#[test]
fn a_write_that_meets_a_conflict_is_made_again() {
    let home = Home::new();
    let (service, mut proxy) = start(&home);
    // The first write creates the secret, and the others replace.
    for lines in [9000, 9001] {
        service.lock().unwrap().refusals = vec![409; 2].into();
        proxy.call_returning_text(numbered_lines(lines)).handle();
    }
    let service = service.lock().unwrap();
    assert_eq!((service.count("/secret"), service.count("/content/")), (1, 2));
}
