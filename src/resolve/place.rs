//! Where a run starts: its project, the repository's policy file and the variables.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Selection, real_path};
use crate::config::ConfigDir;
use crate::policy::Vars;

pub const POLICY_FILE: &str = ".aixgate.yaml";
const MISNAMED: [&str; 3] = [".aixgate.yml", "aixgate.yaml", "aixgate.yml"];

#[derive(Debug)]
pub struct Place {
    pub vars: Vars,
    /// The `.aixgate.yaml` that was found.
    pub policy_file: Option<PathBuf>,
    /// The root of the repository that the run starts in.
    pub repository: Option<PathBuf>,
    pub warnings: Vec<String>,
}

impl Place {
    pub fn find(config: &ConfigDir, selection: &Selection, scratch: Option<&Path>) -> Result<Self> {
        let start = match &selection.project {
            Some(folder) => fs::canonicalize(folder)
                .with_context(|| format!("--project {}", folder.display()))?,
            None => std::env::current_dir().context("cannot find the current folder")?,
        };
        ensure!(
            start.is_dir(),
            "--project {} is not a folder",
            start.display()
        );
        let mut vars = Vars {
            home: std::env::home_dir()
                .filter(|home| home.is_absolute())
                .map(|home| real_path(&home)),
            tmpdir: Some(real_path(
                &Some(std::env::temp_dir())
                    .filter(|dir| dir.is_absolute())
                    .unwrap_or("/tmp".into()),
            )),
            config_dir: Some(real_path(config.path())),
            session_tmp: scratch.map(Path::to_owned),
            env: std::env::vars_os().collect(),
            ..Vars::default()
        };
        let repository = above(&start, &vars)
            .find(|folder| has(folder, ".git"))
            .map(Path::to_owned);
        let discover = |name| match selection.policy {
            Some(_) => None,
            None => discover(name, &start, repository.as_deref(), &vars),
        };
        let policy_file = discover(POLICY_FILE);
        let mut misnamed = MISNAMED.into_iter().filter(|_| policy_file.is_none());
        let warnings = Vec::from_iter(misnamed.find_map(discover).map(|file| {
            format!(
                "{} is not in force; name it {POLICY_FILE}, or pass it with --policy",
                file.display()
            )
        }));
        let folder = match (&selection.project, &policy_file) {
            (None, Some(file)) => file.parent().unwrap_or(&start),
            (None, None) => (repository.as_ref())
                .filter(|root| config.wants_root(root) == Some(true))
                .unwrap_or(&start),
            _ => &start,
        };
        vars.project =
            (!vars.is_home_or_above(folder) && !is_shared(folder)).then(|| folder.to_owned());
        vars.project_cache = cache_for(folder, &vars);
        // Claude Code files its transcripts under the folder that it is started in.
        vars.cwd_slug =
            Some(slug(&std::env::current_dir().unwrap_or_else(|_| start.clone())).into());
        let mut place = Self {
            vars,
            policy_file,
            repository,
            warnings,
        };
        place.warnings.extend(place.warning(&start, selection));
        Ok(place)
    }

    fn warning(&self, start: &Path, selection: &Selection) -> Option<String> {
        let Some(project) = &self.vars.project else {
            return Some(format!(
                "{} is too wide to be a project, so nothing in it is granted; start in a project's folder, or pass --project DIR",
                start.display()
            ));
        };
        let root = self.repository.as_ref()?;
        if root != project && selection.project.is_none() {
            let (project, root) = (project.display(), root.display());
            return Some(format!(
                "the project is {project}, so git and the rest of the repository are out of reach; to have them, pass --project {root}"
            ));
        }
        let outer = above(root, &self.vars)
            .skip(1)
            .find(|folder| has(folder, POLICY_FILE))?;
        (self.policy_file.is_none() && selection.policy.is_none()).then(|| {
            let file = outer.join(POLICY_FILE);
            format!("{} lies above this repository, and is not in force; to use it, name it with --policy", file.display())
        })
    }
}

/// `start` and the folders above it that could be projects.
fn above<'a>(start: &'a Path, vars: &Vars) -> impl Iterator<Item = &'a Path> {
    start
        .ancestors()
        .take_while(|folder| !vars.is_home_or_above(folder) && !is_shared(folder))
}

/// In a folder such as /tmp, anybody can leave a `.git` or a policy.
fn is_shared(folder: &Path) -> bool {
    fs::metadata(folder).is_ok_and(|folder| folder.mode() & 0o1002 == 0o1002)
}

fn has(folder: &Path, name: &str) -> bool {
    fs::symlink_metadata(folder.join(name)).is_ok()
}

fn discover(name: &str, start: &Path, repository: Option<&Path>, vars: &Vars) -> Option<PathBuf> {
    let upward = above(start, vars)
        .take_while(|folder| repository.is_none_or(|root| folder.starts_with(root)));
    let folder = std::iter::once(start)
        .chain(upward)
        .find(|folder| has(folder, name))?;
    Some(folder.join(name))
}

fn cache_for(project: &Path, vars: &Vars) -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    let caches = named.or_else(|| Some(vars.home.as_ref()?.join(".cache")))?;
    let name = slug(project.file_name().unwrap_or("root".as_ref()).as_ref());
    let hash = blake3::hash(project.as_os_str().as_bytes()).to_hex();
    Some(
        real_path(&caches)
            .join("aixgate")
            .join(format!("{name:.32}-{hash:.16}")),
    )
}

/// Claude Code's spelling: a dash for each UTF-16 unit that is no ASCII letter or digit, and a
/// hash in place of all past 200.
pub fn slug(path: &Path) -> String {
    let units: Vec<u16> = path.to_string_lossy().encode_utf16().collect();
    let plain = |unit: &u16| {
        u8::try_from(*unit)
            .ok()
            .filter(u8::is_ascii_alphanumeric)
            .map_or('-', char::from)
    };
    let slug: String = units.iter().map(plain).collect();
    if slug.len() <= 200 {
        return slug;
    }
    let hash = units.iter().fold(0i32, |hash, unit| {
        hash.wrapping_mul(31).wrapping_add((*unit).into())
    });
    let rests = std::iter::successors(Some(hash.unsigned_abs()), |rest| {
        (*rest >= 36).then_some(rest / 36)
    });
    let digits: Vec<_> = rests
        .filter_map(|rest| char::from_digit(rest % 36, 36))
        .collect();
    format!("{slug:.200}-{}", String::from_iter(digits.iter().rev()))
}
