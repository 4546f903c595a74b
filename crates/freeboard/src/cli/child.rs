//! A command that runs in our place, and gets the signals that are meant for it.

use std::io;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Passes on the signals that would end us. The flag says whether one has come.
pub(crate) fn forward_signals(child: &Child) -> io::Result<Arc<AtomicBool>> {
    let was_interrupted = Arc::new(AtomicBool::new(false));
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process};
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
        use std::io::IsTerminal;
        let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
        let pid = Pid::from_child(child);
        let flag = Arc::clone(&was_interrupted);
        std::thread::spawn(move || {
            for signal in signals.forever().filter_map(Signal::from_named_raw) {
                flag.store(true, std::sync::atomic::Ordering::Relaxed);
                // A terminal sends Ctrl-C to the child too, and many programs take a second one as "quit now".
                if signal != Signal::INT || !io::stdin().is_terminal() {
                    kill_process(pid, signal).ok();
                }
            }
        });
    }
    #[cfg(not(unix))]
    {
        // The console sends Ctrl-C to the child too. Ours is only to outlive it.
        let _ = child;
        signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::clone(&was_interrupted))?;
    }
    Ok(was_interrupted)
}
