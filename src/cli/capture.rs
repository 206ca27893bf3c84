//! Catching what a C library writes to standard output, as the CUDA driver does for a kernel's `printf`.

use std::io;

use super::output::Failure;

/// Does `work`, and gives what was written meanwhile.
pub(super) fn capture<T>(work: impl FnOnce() -> T) -> Result<(T, String), Failure> {
    redirected(work).map_err(|error| Failure::Usage(format!("cannot keep what the kernel prints: {error}")))
}

#[cfg(unix)]
fn redirected<T>(work: impl FnOnce() -> T) -> io::Result<(T, String)> {
    use std::io::{Read, Seek};
    use std::os::fd::{AsFd, AsRawFd};

    fn point_output_at(file: &impl AsRawFd) -> io::Result<()> {
        // SAFETY: a null stream flushes all of them, and both descriptors are open.
        let status = unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::dup2(file.as_raw_fd(), libc::STDOUT_FILENO)
        };
        if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    let (mut caught, own) = (tempfile::tempfile()?, io::stdout().as_fd().try_clone_to_owned()?);
    point_output_at(&caught)?;
    let result = work();
    point_output_at(&own)?;
    let mut bytes = Vec::new();
    caught.rewind()?;
    caught.read_to_end(&mut bytes)?;
    Ok((result, String::from_utf8_lossy(&bytes).into_owned()))
}

/// Each library has its own streams here, so nothing is caught.
#[cfg(not(unix))]
fn redirected<T>(work: impl FnOnce() -> T) -> io::Result<(T, String)> {
    Ok((work(), String::new()))
}
