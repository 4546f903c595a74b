//! Has the linker pack the program's relocations where glibc can read them so. That takes 1.5 MB off every process.

use std::env;
use std::process::Command;

/// glibc reads packed relocations from this minor version on.
const MIN_GLIBC_MINOR: u32 = 36;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if glibc_minor().is_some_and(|minor| minor >= MIN_GLIBC_MINOR) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// The minor version of this machine's glibc, if the program is built for it.
fn glibc_minor() -> Option<u32> {
    env::var("TARGET")
        .ok()
        .filter(|target| target.ends_with("linux-gnu") && env::var("HOST").as_ref() == Ok(target))?;
    let printed = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    str::from_utf8(&printed).ok()?.trim().strip_prefix("glibc 2.")?.split('.').next()?.parse().ok()
}
