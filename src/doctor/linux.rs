//! What keeps a Linux machine from running the sandbox. A session stops at the first such thing;
//! this names them all, each with the commands for this very machine.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Check;
use crate::report::words::command_line;

const APPARMOR_PROFILE: &str = include_str!("../../packaging/linux/aixgate.apparmor");
const OLDEST_KERNEL: (u32, u32) = (5, 15);
const NEWER_WSL: &str = "wsl.exe --update && wsl.exe --shutdown";

pub struct Machine {
    root: PathBuf,
    binary: PathBuf,
    cwd: PathBuf,
}

impl Machine {
    pub fn this() -> Self {
        Self {
            root: "/".into(),
            binary: std::env::current_exe().unwrap_or_default(),
            cwd: std::env::current_dir().unwrap_or_default(),
        }
    }

    /// The likely causes of a session that failed.
    pub fn obstacles(&self, failure: &str) -> Vec<Check> {
        let found = [
            self.kernel(),
            self.container(),
            self.fuse(),
            self.user_namespaces(),
            self.apparmor(),
            self.mirrored_networking(failure),
            self.tracing(),
        ];
        found.into_iter().flatten().collect()
    }

    /// What lets a session run, but badly.
    pub fn drawbacks(&self) -> impl Iterator<Item = Check> {
        self.windows_drive().into_iter().chain(self.landlock())
    }

    fn windows_drive(&self) -> Option<Check> {
        let drive = self.cwd.strip_prefix("/mnt").ok()?.iter().next()?;
        let finding = "this folder is on a Windows drive, where access is slow and a session is \
                       not told of edits made in Windows";
        (self.is_wsl() && drive.len() == 1).then(|| {
            Check::warning("wsl", finding).remedy(r#"cp -a "$PWD" ~/ && cd ~/"${PWD##*/}""#)
        })
    }

    fn read(&self, path: &str) -> Option<String> {
        Some(fs::read_to_string(self.root.join(path)).ok()?.trim().into())
    }

    fn sysctl(&self, name: &str) -> Option<String> {
        self.read(&format!("proc/sys/{}", name.replace('.', "/")))
    }

    fn is_wsl(&self) -> bool {
        (self.sysctl("kernel.osrelease")).is_some_and(|it| it.to_lowercase().contains("microsoft"))
    }

    fn kernel(&self) -> Option<Check> {
        let release = self.sysctl("kernel.osrelease")?;
        // WSL 2 spells the name in lower case.
        if release.ends_with("-Microsoft") {
            let finding = "this is WSL 1, which has no Linux kernel";
            let remedy = r#"wsl.exe --set-version "$WSL_DISTRO_NAME" 2"#;
            return Some(Check::failed("wsl", finding).remedy(remedy));
        }
        let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        let version = (numbers.next()?.ok()?, numbers.next()?.ok()?);
        let remedy = match self.is_wsl() {
            true => NEWER_WSL,
            false => "# Install a newer kernel: on Ubuntu 20.04, linux-generic-hwe-20.04.",
        };
        (version < OLDEST_KERNEL).then(|| {
            Check::failed("kernel", format!("Linux {release} is older than 5.15")).remedy(remedy)
        })
    }

    /// A process can be under one seccomp listener only, and in this mode WSL has one over them all.
    fn mirrored_networking(&self, failure: &str) -> Option<Check> {
        let finding =
            "under mirrored networking, WSL holds the seccomp listener that aixgate needs";
        let remedy = "# In %UserProfile%\\.wslconfig, set networkingMode=nat under [wsl2]. Then:\n\
                      wsl.exe --shutdown";
        (self.is_wsl() && failure.contains("cannot install the seccomp filter"))
            .then(|| Check::failed("wsl", finding).remedy(remedy))
    }

    fn container(&self) -> Option<Check> {
        let remedy = if self.root.join("run/.containerenv").exists() {
            "podman run --device /dev/fuse --security-opt seccomp=unconfined \
             --security-opt label=disable --security-opt unmask=ALL IMAGE"
        } else if self.root.join(".dockerenv").exists() {
            "docker run --device /dev/fuse --security-opt seccomp=unconfined \
             --security-opt apparmor=unconfined --security-opt systempaths=unconfined IMAGE\n\
             # Such a container is under its host's rule for user namespaces. On an Ubuntu 24.04 host:\n\
             # sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        } else {
            return None;
        };
        let finding = "this is a container; the broker needs no option, but the view needs these";
        Some(Check::warning("container", finding).remedy(remedy))
    }

    fn fuse(&self) -> Option<Check> {
        let device = self.root.join("dev/fuse");
        let error = File::options().read(true).write(true).open(device).err()?;
        let remedy = match error.kind() {
            ErrorKind::PermissionDenied => "sudo chmod 666 /dev/fuse",
            _ => "sudo modprobe fuse; [ -e /dev/fuse ] || sudo mknod -m 666 /dev/fuse c 10 229",
        };
        Some(Check::failed("fuse", format!("cannot open /dev/fuse: {error}")).remedy(remedy))
    }

    fn user_namespaces(&self) -> Option<Check> {
        let switches = [
            ("user.max_user_namespaces", 15000),
            ("kernel.unprivileged_userns_clone", 1),
        ];
        let off: Vec<_> = switches
            .iter()
            .filter(|(name, _)| self.sysctl(name).is_some_and(|value| value == "0"))
            .map(|(name, on)| format!("{name}={on}"))
            .collect();
        (!off.is_empty()).then(|| {
            Check::failed("namespaces", "user namespaces are turned off").remedy(format!(
                "printf '%s\\n' {} | sudo tee /etc/sysctl.d/60-aixgate.conf && sudo sysctl --system",
                off.join(" ")
            ))
        })
    }

    fn apparmor(&self) -> Option<Check> {
        let restricts = self.sysctl("kernel.apparmor_restrict_unprivileged_userns")? == "1";
        let own = self.read("proc/self/attr/apparmor/current");
        if !restricts || own.is_some_and(|profile| profile.starts_with("aixgate")) {
            return None;
        }
        // The package's profile has the plain name, and its own path.
        let file = "/etc/apparmor.d/aixgate-local";
        let profile = APPARMOR_PROFILE.replace(
            r#"aixgate "/usr/bin/aixgate""#,
            &format!(r#"aixgate-local "{}""#, attachment(&self.binary)),
        );
        let lines = profile.lines().map(str::trim);
        let lines = command_line(lines.filter(|it| !it.is_empty() && !it.starts_with('#')));
        let finding = "AppArmor lets only programs with a profile use user namespaces";
        Some(Check::failed("apparmor", finding).remedy(format!(
            "printf '%s\\n' {lines} | sudo tee {file}\nsudo apparmor_parser -r {file}"
        )))
    }

    fn landlock(&self) -> Option<Check> {
        let modules = self.read("sys/kernel/security/lsm")?;
        if modules.split(',').any(|name| name == "landlock") {
            return None;
        }
        let remedy = match self.is_wsl() {
            true => NEWER_WSL.into(),
            false => format!(
                "echo 'GRUB_CMDLINE_LINUX=\"$GRUB_CMDLINE_LINUX lsm=landlock,{modules}\"' | \
                 sudo tee -a /etc/default/grub\n\
                 sudo update-grub\n\
                 # Then restart. On Fedora, add the same parameter with grubby."
            ),
        };
        Some(Check::warning("landlock", "the kernel was started without Landlock").remedy(remedy))
    }

    fn tracing(&self) -> Option<Check> {
        let finding = "Yama forbids all tracing, and keeps to that until a restart";
        let remedy = "echo kernel.yama.ptrace_scope=2 | sudo tee /etc/sysctl.d/99-aixgate-ptrace.conf\n# Then restart.";
        (self.sysctl("kernel.yama.ptrace_scope")? == "3")
            .then(|| Check::failed("ptrace", finding).remedy(remedy))
    }
}

/// A path as an AppArmor glob that matches nothing else.
fn attachment(path: &Path) -> String {
    let spelled = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/._- ".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\x{byte:02x}"),
    };
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.iter().map(spelled).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOUND: [(&str, &str); 5] = [
        ("dev/fuse", ""),
        ("proc/sys/kernel/osrelease", "6.8.0-41-generic\n"),
        ("proc/sys/user/max_user_namespaces", "63000\n"),
        ("proc/sys/kernel/yama/ptrace_scope", "1\n"),
        ("sys/kernel/security/lsm", "lockdown,landlock,yama"),
    ];
    const RELEASE: &str = "proc/sys/kernel/osrelease";
    const RESTRICTED: (&str, &str) = ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1");

    fn examine(files: &[(&str, &str)]) -> Vec<Check> {
        examine_after("", files)
    }

    fn examine_after(failure: &str, files: &[(&str, &str)]) -> Vec<Check> {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in SOUND.iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let machine = Machine {
            root: root.path().into(),
            binary: "/home/o'hara/my bin*/aixgate".into(),
            cwd: "/mnt/c/shop".into(),
        };
        let mut checks = machine.obstacles(failure);
        checks.extend(machine.drawbacks());
        checks
    }

    #[test]
    fn a_sound_machine_has_no_obstacle() {
        assert!(examine(&[]).is_empty());
        let profiled = ("proc/self/attr/apparmor/current", "aixgate (unconfined)\n");
        assert!(examine(&[RESTRICTED, profiled]).is_empty());
    }

    #[test]
    fn a_filter_that_fails_on_wsl_is_put_down_to_mirrored_networking() {
        let failure = "cannot install the seccomp filter: EBUSY";
        let wsl = (RELEASE, "6.6.87.2-microsoft-standard-WSL2");
        let found = &examine_after(failure, &[wsl])[0].remedy;
        assert!(found.contains("networkingMode=nat"), "{found}");
        assert!(examine_after(failure, &[]).is_empty());
    }

    #[test]
    fn each_obstacle_has_a_remedy_that_a_shell_accepts() {
        for (file, remedy) in [
            ((RELEASE, "4.4.0-19041-Microsoft"), "--set-version"),
            ((RELEASE, "5.10.16.3-microsoft-standard-WSL2"), "--update"),
            ((RELEASE, "6.6.87.2-microsoft-standard-WSL2"), "cp -a"),
            ((RELEASE, "5.4.0-200-generic"), "newer kernel"),
            ((".dockerenv", ""), "docker run --device /dev/fuse"),
            (("run/.containerenv", ""), "podman run"),
            (
                ("proc/sys/kernel/unprivileged_userns_clone", "0"),
                "clone=1",
            ),
            (("proc/sys/kernel/yama/ptrace_scope", "3"), "ptrace_scope=2"),
            (("sys/kernel/security/lsm", "yama"), "lsm=landlock,yama"),
            (RESTRICTED, r#""/home/o\x27hara/my bin\x2a/aixgate""#),
        ] {
            let found = &examine(&[file])[0].remedy;
            assert!(found.contains(remedy), "{file:?}: {found}");
            let parsed = std::process::Command::new("sh")
                .args(["-nc", found])
                .status();
            assert!(parsed.unwrap().success(), "{found}");
        }
    }
}
