//! The commands and the links in the manual.

use std::fs;
use std::path::{Path, PathBuf};

use crate::offline::offline;
use crate::world::{SECRET, World, run};

/// On a page with this, each section's examples are run in turn and their output is compared. A
/// block that starts with `# PATH` is a file, and `…` in output stands for any text.
const RUN_IN_FULL: &str = "<!-- tests/blackbox/manual.rs runs this page's examples. -->";

struct Page {
    path: PathBuf,
    text: String,
}

fn pages() -> Vec<Page> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["", "docs", "docs/profiles"].map(|folder| top.join(folder).read_dir().unwrap());
    let paths = files.into_iter().flatten().map(|it| it.unwrap().path());
    let page = |path: PathBuf| Page {
        text: fs::read_to_string(&path).unwrap(),
        path,
    };
    paths
        .filter(|it| it.extension() == Some("md".as_ref()))
        .map(page)
        .collect()
}

/// Each fenced block's language and lines.
fn blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let fenced = text.split("\n```").skip(1).step_by(2);
    fenced.filter_map(|block| block.split_once('\n'))
}

fn links(prose: &str) -> impl Iterator<Item = &str> {
    let starts = prose.split("](").skip(1);
    starts.filter_map(|rest| rest.split(')').next())
}

fn shop() -> World {
    let mut world = World::new();
    world.project = world.path("~/work/shop");
    for (name, content) in [
        (".env", &*format!("TOKEN={SECRET}")),
        ("config/secrets.yml", &format!("stripe_key: {SECRET}")),
        ("exports/README.md", "Exports"),
        ("exports/customers.csv", SECRET),
        ("migrations/001.sql", "SELECT 1;"),
        ("src/main.py", "print(\"shop\")"),
        ("~/work/design-system/tokens.css", ":root {}"),
    ] {
        world.write(name, format!("{content}\n"));
    }
    world.outside("git init -q").ok();
    world
}

fn fits(output: &str, expected: &str) -> bool {
    match expected.split_once('…') {
        None => output == expected,
        Some((start, rest)) => output.strip_prefix(start).is_some_and(|output| {
            (0..=output.len()).any(|at| output.get(at..).is_some_and(|tail| fits(tail, rest)))
        }),
    }
}

/// Gives the number of commands.
fn run_section(section: &str) -> usize {
    let (world, mut count) = (shop(), 0);
    for (language, block) in blocks(section) {
        if let Some((name, content)) = block.strip_prefix("# ").and_then(|it| it.split_once('\n')) {
            world.write(name, format!("{content}\n"));
        } else if language == "console" {
            for example in format!("\n{block}").split("\n$ ").skip(1) {
                let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
                // Exported variables last, as they would in one shell.
                let script = format!(
                    "source $TMPDIR/env 2>/dev/null\n{{ {command}\n}} 2>&1; export -p >$TMPDIR/env"
                );
                let output = world.outside(&script).ok();
                let output = output.replace(world.home.to_str().unwrap(), "/home/me");
                let lines = output
                    .lines()
                    .filter(|line| !line.contains("warning: Landlock ABI"));
                let output = Vec::from_iter(lines).join("\n");
                assert!(fits(&output, expected), "$ {command}\n{output}");
                count += 1;
            }
        }
    }
    count
}

#[test]
fn the_worked_examples_print_what_the_manual_shows() {
    let pages = pages();
    let worked = pages.iter().filter(|page| page.text.contains(RUN_IN_FULL));
    let sections = worked.flat_map(|page| page.text.split("\n## "));
    let commands: usize = sections
        .filter(|it| it.contains("```console"))
        .map(run_section)
        .sum();
    assert!(commands > 20, "{commands}");
}

/// They may fail for want of a file or a server, but not for how they are written. `true` takes an
/// agent's place, and a command that would wait for ever is only parsed.
#[test]
fn every_other_command_is_one_that_aixgate_takes() {
    let (world, mut count) = (shop(), 0);
    world.inside("cat .env; true").ok();
    for page in pages() {
        for (_, block) in blocks(&page.text).filter(|(language, _)| *language == "sh") {
            let joined = block.replace("\\\n", "");
            for line in joined.lines().filter(|line| line.starts_with("aixgate ")) {
                let line = line.split(" #").next().unwrap();
                let waits = |word: &str| ["approve", "--follow", "-f"].contains(&word);
                let script = match line.split_once(" -- ") {
                    Some((flags, _)) => format!("{flags} -- true"),
                    None if line.split(' ').any(waits) => {
                        format!("{} --help", line.split(['|', '>', '&']).next().unwrap())
                    }
                    None => line.into(),
                };
                let said = run(offline(&world).args(["bash", "-c", &script])).stderr;
                let misspelt =
                    ["try '--help'", "syntax error", "unshare:"].map(|it| said.contains(it));
                assert_eq!(misspelt, [false; 3], "{:?}: {line}\n{said}", page.path);
                count += 1;
            }
        }
    }
    assert!(count > 20, "{count}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let prose = String::from_iter(page.text.split("```").step_by(2));
        for link in links(&prose).filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name(file),
            };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let mut headings = text.lines().filter(|line| line.starts_with('#'));
            if !target.exists() || !heading.is_empty() && !headings.any(|it| anchor(it) == heading)
            {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_is_in_the_sites_contents() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let contents = fs::read_to_string(docs.join("SUMMARY.md")).unwrap();
    let listed = Vec::from_iter(links(&contents).map(|link| docs.join(link).canonicalize().ok()));
    let mut missing = pages();
    missing.retain(|page| {
        !page.path.ends_with("SUMMARY.md") && !listed.contains(&page.path.canonicalize().ok())
    });
    let missing = Vec::from_iter(missing.iter().map(|page| &page.path));
    assert!(missing.is_empty(), "add to docs/SUMMARY.md: {missing:#?}");
}
