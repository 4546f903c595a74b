//! A child process and all that it starts. Dropping a [`ProcessGroup`] kills them.

pub(super) use platform::ProcessGroup;

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, Stdio};
    use std::time::{Duration, Instant};

    use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

    /// The time between SIGTERM and SIGKILL. The watchdog's script has the same.
    const SIGKILL_DELAY: Duration = Duration::from_secs(1);

    /// Waits for its input to end, which happens only if this process is killed outright.
    const WATCHDOG_SCRIPT: &str =
        "read -r _; sleep 1; kill -s TERM -- \"-$1\" && sleep 1 && kill -s KILL -- \"-$1\"";

    pub(crate) struct ProcessGroup {
        id: Pid,
        watchdog: Option<Child>,
    }

    impl ProcessGroup {
        pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            let child = command.process_group(0).spawn()?;
            let mut watchdog = Command::new("/bin/sh");
            watchdog
                .args(["-c", WATCHDOG_SCRIPT, "freeboard-watchdog", &child.id().to_string()])
                .process_group(0);
            let watchdog =
                watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
            let group = Self { id: Pid::from_child(&child), watchdog };
            Ok((child, group))
        }

        /// Sends SIGTERM and waits for the group to end. Dropping it sends SIGKILL.
        pub(crate) fn terminate(&self) {
            let started = Instant::now();
            kill_process_group(self.id, Signal::TERM).ok();
            while test_kill_process_group(self.id).is_ok() && started.elapsed() < SIGKILL_DELAY {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }

    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            kill_process_group(self.id, Signal::KILL).ok();
            if let Some(watchdog) = &mut self.watchdog {
                watchdog.kill().and_then(|()| watchdog.wait()).ok();
            }
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::io;
    use std::os::windows::io::AsRawHandle;
    use std::process::{Child, Command};

    use win32job::{ExtendedLimitInfo, Job};

    /// The system kills the job's processes when its handle is closed, also by this process's death.
    pub(crate) struct ProcessGroup {
        _job: Job,
    }

    impl ProcessGroup {
        pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
            let child = command.spawn()?;
            job.assign_process(child.as_raw_handle() as isize)?;
            Ok((child, Self { _job: job }))
        }

        /// Windows has no gentle signal for a process without a console of its own.
        pub(crate) fn terminate(&self) {}
    }
}
