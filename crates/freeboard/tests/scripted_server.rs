//! A stdio server whose every byte a test chooses: it connects its input and output to a loopback socket.
//!
//! A line from the test that starts with `!` is a command: `!log TEXT`, `!exit STATUS` or `!stall`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, process, thread};

static IS_STALLED: AtomicBool = AtomicBool::new(false);

fn main() -> io::Result<()> {
    let mut to_test = TcpStream::connect(env::args().nth(1).unwrap_or_default())?;
    to_test.set_nodelay(true)?;
    let mut from_test = BufReader::new(to_test.try_clone()?);
    thread::spawn(move || -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        while !IS_STALLED.load(Ordering::SeqCst) {
            match io::stdin().read(&mut buffer)? {
                0 if !IS_STALLED.load(Ordering::SeqCst) => return to_test.shutdown(Shutdown::Write),
                len => to_test.write_all(&buffer[..len])?,
            }
        }
        Ok(())
    });
    let mut line = Vec::new();
    while from_test.read_until(b'\n', &mut line)? > 0 {
        if let Some(text) = line.strip_prefix(b"!log ") {
            io::stderr().write_all(text)?;
        } else if let Some(status) = line.strip_prefix(b"!exit ") {
            process::exit(String::from_utf8_lossy(status).trim().parse().map_err(io::Error::other)?);
        } else if line == b"!stall\n" {
            IS_STALLED.store(true, Ordering::SeqCst);
        } else {
            io::stdout().write_all(&line)?;
        }
        line.clear();
    }
    Ok(())
}
