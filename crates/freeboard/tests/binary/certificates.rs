//! `--ca-file`, with certificates that the `openssl` program makes.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};
use serde_json::json;

use crate::support::http::{CHAT_PATH, HttpMessage, HttpProxy};
use crate::support::json_rpc::PING;
use crate::support::{FREEBOARD, Home, StdioProxy, assert_contains, chat_request};

const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"served":true}}"#;
const SELF_SIGNED: &str = "openssl req -x509 -key key.pem -out cert.pem";

/// A home with `key.pem`, in which `script` has made `cert.pem`.
fn home_with(script: &str) -> Home {
    let home = Home::new();
    home.shell(&format!("set -e; openssl genrsa -out key.pem 2048; {script}")).assert_success();
    home
}

/// Serves `cert.pem` with the key in the file `key`, and returns the URL.
fn serve_tls(home: &Home, key: &str, version: &'static SupportedProtocolVersion) -> String {
    freeboard_proxy::http::install_crypto_provider();
    let provider = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
    let key = provider.key_provider.load_private_key(PrivateKeyDer::from_pem_file(home.path(key)).unwrap());
    let chain = vec![CertificateDer::from_pem_file(home.path("cert.pem")).unwrap()];
    let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
    let resolver = SingleCertAndKey::from(CertifiedKey::new(chain, key.unwrap()));
    let config = Arc::new(builder.with_no_client_auth().with_cert_resolver(Arc::new(resolver)));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
            HttpMessage::read(&mut BufReader::new(&mut stream));
            let head = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: application/json";
            write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{ANSWER}", ANSWER.len()).ok();
        }
    });
    url
}

/// Asserts that what the clients of both proxies get has all of `parts`.
#[track_caller]
fn assert_answers(home: &Home, url: &str, flags: &[&str], parts: &[&str]) {
    let mut proxy = StdioProxy::spawn(home.command(FREEBOARD).args(["mcp", "--url", url]).args(flags));
    proxy.client_send(PING);
    assert_contains(&proxy.client_receive_line(), parts);
    let proxy = HttpProxy::start_llm(home, url, flags);
    assert_contains(&proxy.post(CHAT_PATH, "dummy", &json!(chat_request("gpt-4o", 1))).text(), parts);
}

#[test]
fn a_self_signed_certificate_is_refused_with_the_way_out_and_then_accepted() {
    for script in [
        format!("{SELF_SIGNED} -subj /CN=localhost"),
        format!("{SELF_SIGNED} -subj /O=Us/CN=box -days 36500 -addext subjectAltName=IP:127.0.0.1"),
        // This gives version 1 before OpenSSL 3.2.
        "openssl req -new -key key.pem -subj /CN=127.0.0.1 | openssl x509 -req -signkey key.pem -out cert.pem".into(),
    ] {
        let home = home_with(&script);
        for version in [&TLS12, &TLS13] {
            let url = serve_tls(&home, "key.pem", version);
            assert_answers(&home, &url, &[], &["--ca-file"]);
            assert_answers(&home, &url, &["--ca-file", "cert.pem"], &["served"]);
        }
        home.shell("openssl genrsa -out other.pem 2048").assert_success();
        let without_its_key = serve_tls(&home, "other.pem", &TLS13);
        assert_answers(&home, &without_its_key, &["--ca-file", "cert.pem"], &["BadSignature"]);
    }
}

#[test]
fn a_private_authority_is_trusted_and_no_other() {
    let home = home_with(
        "for ca in ours other; do openssl req -x509 -newkey rsa:2048 -nodes -keyout $ca.key -out $ca.pem -subj /CN=$ca; done
         echo subjectAltName=IP:127.0.0.1 > names
         openssl req -new -key key.pem -subj /CN=box |
           openssl x509 -req -CA ours.pem -CAkey ours.key -set_serial 1 -extfile names -out cert.pem
         cat other.pem ours.pem > both.pem",
    );
    let url = serve_tls(&home, "key.pem", &TLS13);
    assert_answers(&home, &url, &["--ca-file", "both.pem"], &["served"]);
    assert_answers(&home, &url, &["--ca-file", "other.pem"], &["invalid peer certificate", "--ca-file"]);
}

#[test]
fn a_trusted_certificate_must_still_be_for_the_host_and_in_date() {
    let expired = "touch index; echo 01 > serial
        printf '[ca]\\ndefault_ca=d\\n[d]\\ndatabase=index\\nserial=serial\\nnew_certs_dir=.\\npolicy=p\\n[p]\\nCN=supplied\\n' > ca.conf
        openssl req -new -key key.pem -subj /CN=localhost -out request
        openssl ca -batch -config ca.conf -selfsign -keyfile key.pem -md sha256 -in request -out cert.pem \\
          -startdate 200101000000Z -enddate 210101000000Z";
    for (script, cause) in [
        (format!("{SELF_SIGNED} -subj /CN=other.example"), "only valid for other.example"),
        (
            format!("{SELF_SIGNED} -subj /CN=localhost -addext subjectAltName=DNS:other.example"),
            "only valid for",
        ),
        (expired.into(), "certificate expired"),
    ] {
        let home = home_with(&script);
        assert_answers(&home, &serve_tls(&home, "key.pem", &TLS13), &["--ca-file", "cert.pem"], &[cause]);
    }
}

#[test]
fn a_file_without_a_usable_certificate_is_a_usage_error() {
    let home = Home::new();
    home.write("empty.pem", "no certificate");
    home.write("broken.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    for (file, cause) in
        [("missing.pem", "missing.pem"), ("empty.pem", "no certificate"), ("broken.pem", "cannot be read")]
    {
        home.run(&["mcp", "--ca-file", file], "").assert_usage_error(&["--ca-file", cause]);
    }
}
