//! Lends the terminal to a child's process group when it wants to ask something, as a shell would.

use std::fs::File;

use nix::sys::signal::{SigSet, Signal};
use rustix::process::{Pid, getpgrp};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr, tcsetpgrp};

/// The terminal comes back, with its settings, when this is dropped.
pub struct Loan {
    terminal: File,
    settings: Termios,
}

impl Loan {
    /// If `tf` is itself in the background, this stops it until `fg`.
    pub fn to(group: Pid) -> std::io::Result<Self> {
        let terminal = File::open("/dev/tty")?;
        tcsetpgrp(&terminal, getpgrp())?;
        let settings = tcgetattr(&terminal)?;
        tcsetpgrp(&terminal, group)?;
        Ok(Self { terminal, settings })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // Taking the terminal from the background would otherwise stop this process.
        let background_write = SigSet::from(Signal::SIGTTOU);
        let _ = background_write.thread_block();
        let _ = tcsetpgrp(&self.terminal, getpgrp());
        let _ = tcsetattr(&self.terminal, OptionalActions::Now, &self.settings);
        let _ = background_write.thread_unblock();
    }
}
