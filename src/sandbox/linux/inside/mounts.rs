//! Builds the sandbox's file tree on the view, and makes it the root.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::unistd::{chdir, geteuid, pivot_root};

use crate::files::by_descriptor;
use crate::sandbox::linux::error::{SetupError, Step};
use crate::sandbox::linux::plan::{Plan, Source};
use crate::sandbox::linux::sys;
use crate::sandbox::notes::USUAL_SOCKET;

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

/// Gives the socket for notes, which has to be bound before its folder becomes read-only.
pub fn build_root(plan: &Plan) -> Result<UnixListener, SetupError> {
    let root = Path::new(&plan.stage);
    let failed = |cause| Step::Mounts.failed(cause);
    mount_planned(plan, root).map_err(failed)?;
    let notes = mount_dev(&root.join("dev"), plan).map_err(failed)?;
    // The kernel allows a new /proc only while the old one is still in sight.
    mount_proc(&root.join("proc")).map_err(|cause| Step::Proc.failed(cause))?;
    leave_old_root(root)
        .context("changing the root")
        .map_err(failed)?;
    Ok(notes)
}

fn mount_planned(plan: &Plan, root: &Path) -> Result<()> {
    // All sources are opened first, since a mount can cover the source of a later one.
    let mut opened = Vec::new();
    for (path, source) in &plan.mounts {
        let target = below(root, Path::new(path));
        let from = if *source == Source::View {
            &target
        } else {
            Path::new(path)
        };
        opened.push((locate(from)?, target, source));
    }
    for (from, target, source) in opened {
        let attributes = match source {
            Source::Host { writable: false } | Source::Socket => MOUNT_ATTR_RDONLY,
            Source::Host { writable: true } | Source::View => 0,
        };
        // Below the view's folder lie the mounts made so far, which must not come along.
        bind(&by_descriptor(&from), &target, *source != Source::View)?;
        sys::restrict_mount(
            &target,
            attributes | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
            true,
        )
        .with_context(|| format!("restricting {}", target.display()))?;
    }
    Ok(())
}

fn mount_dev(dev: &Path, plan: &Plan) -> Result<UnixListener> {
    mount_new("tmpfs", dev, MsFlags::MS_NOEXEC, "mode=755")?;
    // The user's terminal has no name among the new ptys, and `ttyname` looks in /dev next.
    let terminal = plan.terminal.iter().map(|it| ("console".into(), it.into()));
    let usual = DEVICES.map(|name| Path::new("/dev").join(name));
    let devices = usual.into_iter().chain(plan.devices.iter().map(Into::into));
    let named = devices.map(|it: PathBuf| (it.iter().skip(2).collect(), it));
    for (name, device) in BTreeMap::<PathBuf, PathBuf>::from_iter(named.chain(terminal)) {
        let place = dev.join(name);
        place.parent().map(fs::create_dir_all).transpose()?;
        File::create(&place)?;
        bind(&device, &place, false)?;
    }
    for (name, target) in DEVICE_LINKS {
        symlink(target, dev.join(name))?;
    }
    fs::create_dir(dev.join("pts"))?;
    mount_new(
        "devpts",
        &dev.join("pts"),
        MsFlags::MS_NOEXEC,
        "newinstance,ptmxmode=666,mode=620",
    )?;
    fs::create_dir(dev.join("shm"))?;
    mount_new("tmpfs", &dev.join("shm"), MsFlags::MS_NODEV, "mode=1777")?;
    // The whole path could be too long for a socket's address.
    chdir(dev)?;
    let notes = UnixListener::bind(USUAL_SOCKET.trim_start_matches("/dev/"))?;
    sys::restrict_mount(dev, MOUNT_ATTR_RDONLY, false)?;
    Ok(notes)
}

fn mount_proc(proc: &Path) -> Result<()> {
    mount_new("proc", proc, MsFlags::MS_NODEV | MsFlags::MS_NOEXEC, "")?;
    if !geteuid().is_root() {
        return Ok(());
    }
    // Uid 0 needs no capability to write to /proc/sys and its like, or to read the kernel's secrets.
    for entry in fs::read_dir(proc)? {
        let entry = entry?;
        let (path, about) = (entry.path(), entry.metadata()?);
        let mode = about.permissions().mode();
        if about.is_file() && mode & 0o004 == 0 {
            bind(Path::new("/dev/null"), &path, false)?;
        } else if !about.is_symlink() && entry.file_name() != "1" && mode & 0o300 != 0 {
            bind(&path, &path, false)?;
            sys::restrict_mount(&path, MOUNT_ATTR_RDONLY, false)?;
        }
    }
    Ok(())
}

/// Pivoting onto itself stacks the old root on the new one, from where it can be detached.
fn leave_old_root(root: &Path) -> nix::Result<()> {
    chdir(root)?;
    pivot_root(".", ".")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    chdir("/")
}

fn below(root: &Path, absolute: &Path) -> PathBuf {
    root.components()
        .chain(absolute.components().skip(1))
        .collect()
}

/// The policy judged a canonical path, so a symlink on it now is someone's doing.
fn locate(path: &Path) -> Result<OwnedFd> {
    let how = OpenHow::new()
        .flags(OFlag::O_PATH | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    openat2(AT_FDCWD, path, how).with_context(|| format!("opening {}", path.display()))
}

fn bind(source: &Path, target: &Path, recursive: bool) -> Result<()> {
    let flags = if recursive {
        MsFlags::MS_BIND | MsFlags::MS_REC
    } else {
        MsFlags::MS_BIND
    };
    mount(Some(source), target, None::<&str>, flags, None::<&str>)
        .with_context(|| format!("mounting {}", target.display()))
}

fn mount_new(kind: &str, target: &Path, flags: MsFlags, options: &str) -> Result<()> {
    mount(
        Some(kind),
        target,
        Some(kind),
        flags | MsFlags::MS_NOSUID,
        Some(options),
    )
    .with_context(|| format!("mounting {kind}"))
}
