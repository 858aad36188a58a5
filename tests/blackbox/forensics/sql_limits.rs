//! SQL that is short, and yet would take all the time or memory there is.

use super::*;

/// `levels` CTEs, each of which makes its `x` from the one before.
fn chain(first: &str, step: &str, levels: usize) -> String {
    let later = (0..levels).map(|n| format!(", t{} AS (SELECT {step} AS x FROM t{n})", n + 1));
    let later: String = later.collect();
    format!(
        "WITH t0 AS (SELECT {first} AS x){later} SELECT count(*) FROM t{levels} WHERE x IS NULL"
    )
}

fn nested(levels: usize, wrap: impl Fn(String) -> String) -> String {
    (0..levels).fold("pid".to_owned(), |inner, _| wrap(inner))
}

#[test]
fn sql_that_explodes_is_answered_or_refused_with_its_limit() {
    let world = World::new();
    record(&world, |it| it.record(&allowed(Op::Read, "/p/a")).unwrap());
    let between = nested(22, |it| format!("({it} BETWEEN 1 AND 2)::int"));
    let lists = "List(".repeat(15_000) + "Int8" + &")".repeat(15_000);
    for sql in [
        format!("SELECT NULL::int{}", "[]".repeat(30_000)),
        format!(
            "SELECT NULL::{}int{}",
            "ARRAY<".repeat(9000),
            " >".repeat(9000)
        ),
        format!("SELECT arrow_cast(NULL, '{lists}')"),
        format!("SELECT {between}"),
        chain("pid", "x + x + x + x", 14),
        chain("pid", "struct(x, x, x, x)", 14),
        "SELECT length(repeat(repeat('x', 40000), 40000))".into(),
        "SELECT cardinality(range(100000000000))".into(),
    ] {
        let ran = audit(&world, &["query", &sql]);
        let shown = format!("{:.60}: {:.300}", sql, ran.stderr);
        let is_refused = ran.stderr.starts_with("aixgate: ") || ran.stderr.contains("its limit");
        assert!(ran.stderr.is_empty() || is_refused, "{shown}");
        assert!(!ran.stderr.contains("panicked"), "{shown}");
        ran.exits(i32::from(is_refused));
    }
    // The same shapes are answered while they are small.
    assert_eq!(world.query(&chain("pid", "x + x", 5)).len(), 1);
    assert_eq!(world.query("SELECT NULL::int[][][]").len(), 1);
}
