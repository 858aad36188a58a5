//! Seatbelt as those who have measured it describe it. It reads a profile's text, and shares no
//! code with the compiler.
//!
//! An operation's own rules are tried first, then its family's, then the default. Among the rules
//! of each, the last that matches decides. Expressions are POSIX's, on bytes.

use std::cell::OnceCell;
use std::ffi::CString;
use std::iter::Peekable;
use std::path::Path;
use std::str::Chars;

use crate::policy::Kind;

const LONGEST_STRING: usize = 1023;

pub struct Model(Vec<Rule>);

pub struct Rule {
    pub allows: bool,
    pub reports: bool,
    pub message: Option<String>,
    operations: Vec<String>,
    filters: Vec<Term>,
}

enum Term {
    Word(String),
    Text(String, OnceCell<Posix>),
    List(String, Vec<Term>),
}

impl Model {
    pub fn read(profile: &str) -> Self {
        let mut input = profile.chars().peekable();
        let forms = Vec::from_iter(std::iter::from_fn(|| term(&mut input)));
        assert_eq!(input.next(), None, "a `)` too many");
        Self(forms.into_iter().skip(1).map(rule).collect())
    }

    pub fn rules(&self) -> &[Rule] {
        &self.0
    }

    pub fn deciding(&self, operation: &str, target: &str, kind: Kind) -> &Rule {
        let is_family = |name: &String| {
            (name.strip_suffix('*')).is_some_and(|family| operation.starts_with(family))
        };
        let last = |named: &dyn Fn(&String) -> bool| {
            self.0.iter().rfind(|rule| {
                let holds = |filter| holds(filter, target, kind);
                rule.operations.iter().any(named)
                    && (rule.filters.is_empty() || rule.filters.iter().any(holds))
            })
        };
        last(&|name| name == operation)
            .or_else(|| last(&is_family))
            .or_else(|| last(&|name| name == "default"))
            .unwrap()
    }

    pub fn allows(&self, operation: &str, target: &str, kind: Kind) -> bool {
        self.deciding(operation, target, kind).allows
    }
}

fn rule(form: Term) -> Rule {
    let Term::List(action, parts) = form else {
        panic!("text outside any rule");
    };
    assert!(action == "allow" || action == "deny", "{action}");
    let mut rule = Rule {
        allows: action == "allow",
        reports: action == "deny",
        message: None,
        operations: Vec::new(),
        filters: Vec::new(),
    };
    for part in parts {
        match part {
            Term::Word(operation) => rule.operations.push(operation),
            Term::List(head, modifier) if head == "with" => match &modifier[..] {
                [Term::Word(word)] if word == "report" => rule.reports = true,
                [_, Term::Text(message, _)] => rule.message = Some(message.clone()),
                _ => panic!("an unknown modifier"),
            },
            filter => rule.filters.push(filter),
        }
    }
    rule
}

fn holds(filter: &Term, target: &str, kind: Kind) -> bool {
    let Term::List(name, parts) = filter else {
        panic!("no filter");
    };
    let inner = |part| holds(part, target, kind);
    match (name.as_str(), &parts[..]) {
        ("require-any", [_, ..]) => parts.iter().any(inner),
        ("require-all", [_, ..]) => parts.iter().all(inner),
        ("require-not", [part]) => !inner(part),
        (
            "literal" | "global-name" | "local-name" | "preference-domain" | "ipc-posix-name",
            [Term::Text(text, _)],
        ) => target == text,
        ("ipc-posix-name-prefix", [Term::Text(start, _)]) => target.starts_with(start),
        ("subpath", [Term::Text(folder, _)]) => Path::new(target).starts_with(folder),
        ("regex", [Term::Text(regex, compiled)]) => {
            compiled.get_or_init(|| Posix::new(regex)).matches(target)
        }
        ("vnode-type", [Term::Word(name)]) => {
            matches!(
                (&**name, kind),
                ("DIRECTORY", Kind::Dir) | ("SYMLINK", Kind::Symlink)
            )
        }
        ("remote", [_, socket]) => inner(socket),
        ("remote", [_]) => !target.starts_with('/'),
        ("extension" | "control-name", [_]) => false,
        _ => panic!("the model does not know this use of `{name}`"),
    }
}

/// `None` at a `)` or at the end.
fn term(input: &mut Peekable<Chars>) -> Option<Term> {
    while let Some(c) = input.next_if(|c| c.is_whitespace() || *c == ';') {
        while c == ';' && input.next_if(|c| *c != '\n').is_some() {}
    }
    Some(match input.next_if(|c| *c != ')')? {
        '(' => list(input),
        '"' => text(input),
        first => {
            let rest = std::iter::from_fn(|| input.next_if(|c| !"() \n\"".contains(*c)));
            Term::Word(std::iter::once(first).chain(rest).collect())
        }
    })
}

fn list(input: &mut Peekable<Chars>) -> Term {
    let Some(Term::Word(head)) = term(input) else {
        panic!("a list without a name");
    };
    let parts = Vec::from_iter(std::iter::from_fn(|| term(input)));
    assert_eq!(input.next(), Some(')'));
    if head != "string-append" {
        return Term::List(head, parts);
    }
    let pieces = parts.into_iter().map(|part| match part {
        Term::Text(piece, _) => piece,
        _ => panic!("only strings can be joined"),
    });
    Term::Text(pieces.collect(), OnceCell::new())
}

fn text(input: &mut Peekable<Chars>) -> Term {
    let mut text = String::new();
    loop {
        text.push(match input.next().expect("an open string") {
            '"' => break,
            '\\' => match input.next() {
                Some('n') => '\n',
                Some(c @ ('\\' | '"')) => c,
                other => panic!("an unknown escape: {other:?}"),
            },
            c => c,
        });
    }
    assert!(text.len() <= LONGEST_STRING, "{text}");
    Term::Text(text, OnceCell::new())
}

struct Posix(Box<libc::regex_t>);

impl Posix {
    fn new(regex: &str) -> Self {
        let (source, flags) = (
            CString::new(regex).unwrap(),
            libc::REG_EXTENDED | libc::REG_NOSUB,
        );
        let mut compiled = Box::new_uninit();
        // SAFETY: both pointers are valid, and success means that `compiled` is filled in.
        unsafe {
            assert_eq!(
                libc::regcomp(compiled.as_mut_ptr(), source.as_ptr(), flags),
                0,
                "{regex}"
            );
            Self(compiled.assume_init())
        }
    }

    fn matches(&self, text: &str) -> bool {
        let text = CString::new(text).unwrap();
        // SAFETY: the expression is compiled, and no groups are asked for.
        unsafe { libc::regexec(&*self.0, text.as_ptr(), 0, std::ptr::null_mut(), 0) == 0 }
    }
}

impl Drop for Posix {
    fn drop(&mut self) {
        // SAFETY: it was compiled, and is not used again.
        unsafe { libc::regfree(&mut *self.0) }
    }
}
