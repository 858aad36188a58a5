//! TOML.

use toml::{Table, Value};

use super::Node;

pub fn parse(text: &str) -> Result<Node, String> {
    let table = text.parse::<Table>().map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(start).filter(|&b| b == b'\n').count();
        format!("line {line} is not valid TOML, or is nested too deeply")
    })?;
    Ok(node(Value::Table(table)))
}

fn node(value: Value) -> Node {
    match value {
        Value::String(text) => Node::Text(text),
        Value::Datetime(time) => Node::Text(time.to_string()),
        Value::Integer(number) => Node::Number(number.to_string()),
        Value::Float(number) => Node::Number(number.to_string()),
        Value::Boolean(flag) => Node::Bool(flag),
        Value::Array(items) => Node::List(items.into_iter().map(node).collect()),
        Value::Table(table) => Node::Map(table.into_iter().map(|(k, v)| (k, node(v))).collect()),
    }
}
