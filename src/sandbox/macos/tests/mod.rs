//! What can be shown without a Mac. None of it shows that macOS behaves as the model does.

mod agreement;
mod launch;
mod model;
mod profiles;
mod reports;

use std::path::Path;

use self::model::Model;
use super::profile::{Setting, compile};
use crate::policy::{Document, Layer, Policy, Spec, Vars};
use crate::resolve::profiles::BUILT_IN;

fn policy_in(project: &Path, files: &[(Layer, impl AsRef<str>)]) -> Policy {
    let vars = Vars {
        home: Some("/Users/me".into()),
        project: Some(project.into()),
        session_tmp: Some("/private/var/folders/T/aixgate-1".into()),
        ..Vars::default()
    };
    let mut spec = Spec::new("test");
    for (layer, text) in files {
        let is_built_in = BUILT_IN.iter().any(|it| it.text == text.as_ref());
        let origin = if is_built_in { "builtin:test" } else { "test" };
        let document = Document::parse(origin, text.as_ref().as_bytes()).unwrap();
        spec.add(&document, *layer, &vars).unwrap();
    }
    Policy::new(spec).unwrap()
}

fn policy(files: &[&str]) -> Policy {
    let files = Vec::from_iter(files.iter().map(|text| (Layer::Own, text)));
    policy_in("/Users/me/shop".as_ref(), &files)
}

fn setting() -> Setting {
    Setting {
        cwd: "/Users/me/shop".into(),
        scratch: "/private/var/folders/T/aixgate-1".into(),
        home: Some("/Users/me".into()),
        terminal: Some("/dev/ttys003".into()),
        ..Setting::default()
    }
}

fn seatbelt(policy: &Policy) -> Model {
    Model::read(&compile(policy, &setting(), "tag").unwrap())
}
