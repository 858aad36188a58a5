//! YAML, with its aliases written out and its merge keys left as `<<`.

use serde_yaml::Value;

use super::Node;

pub fn parse(text: &str) -> Result<Node, String> {
    let (value, _) = crate::yaml::parse(text.as_bytes()).map_err(|error| {
        format!(
            "line {} is not plain YAML, repeats a key, or is nested too deeply",
            error.line
        )
    })?;
    node(value).ok_or_else(|| "it holds a tag, or a key that is not a word or a number".into())
}

fn node(value: Value) -> Option<Node> {
    Some(match value {
        Value::Null => Node::Null,
        Value::Bool(flag) => Node::Bool(flag),
        Value::Number(number) => Node::Number(number.to_string()),
        Value::String(text) => Node::Text(text),
        Value::Sequence(items) => Node::List(items.into_iter().map(node).collect::<Option<_>>()?),
        Value::Mapping(entries) => {
            Node::Map(entries.into_iter().map(entry).collect::<Option<_>>()?)
        }
        // Only the program that defines a tag knows what it means.
        Value::Tagged(_) => return None,
    })
}

fn entry((key, value): (Value, Value)) -> Option<(String, Node)> {
    let key = match node(key)? {
        Node::Text(key) | Node::Number(key) => key,
        Node::Bool(key) => key.to_string(),
        _ => return None,
    };
    Some((key, node(value)?))
}
