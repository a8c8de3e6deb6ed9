//! `${context.…}` is known at once. The other placeholders are marked, for the planner to fill.

use super::{Choices, shield, walk};
use crate::documents::manifest::{Token, tokens};
use crate::documents::yaml::{Content, Node, Reader};

pub fn fill_context(tree: &Node, choices: &Choices, reader: &mut Reader) -> Option<Node> {
    walk::scalars(tree, reader, &mut |node, text, reader| match text.contains("${") {
        true => reader.parse(node, |text| filled(text, choices)).map(|content| node.with(content)),
        false => Some(node.clone()),
    })
}

fn filled(text: &str, choices: &Choices) -> Result<Content, String> {
    let (mut plain, mut unfilled, mut is_plain) = (String::new(), String::new(), true);
    for token in tokens(text)? {
        let known = match token {
            Token::Text(text) => text,
            Token::Placeholder("context.target") => chosen(choices.target.as_deref(), "target")?,
            Token::Placeholder("context.environment") => chosen(choices.environment.as_deref(), "environment")?,
            Token::Placeholder("context.branch") => chosen(choices.branch.as_deref(), "branch")?,
            Token::Placeholder(output) => {
                unfilled.push_str(&output.parse::<crate::documents::manifest::Output>()?.to_string());
                is_plain = false;
                continue;
            }
        };
        plain.push_str(known);
        unfilled.push_str(&escape(known));
    }
    Ok(if is_plain { Content::Scalar(plain.into()) } else { Content::Unfilled(unfilled.into()) })
}

fn chosen<'a>(value: Option<&'a str>, name: &str) -> Result<&'a str, String> {
    value.ok_or_else(|| format!("`${{context.{name}}}` is not known: give it in the target, or with --{name}"))
}

pub fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

pub fn warn_of_lookalikes(tree: &Node, reader: &mut Reader) {
    fn has_braces(node: &Node) -> bool {
        node.text().is_some_and(|text| text.contains('{')) || node.children().any(has_braces)
    }
    if !has_braces(tree) {
        return;
    }
    walk::scalars(tree, reader, &mut |node, text, reader| {
        let is_placeholder = |token: &Token| matches!(token, Token::Placeholder(_));
        if text.contains('{')
            && (shield::has_expression(text) || tokens(text).is_ok_and(|found| found.iter().any(is_placeholder)))
        {
            let advice =
                "looks like a placeholder, and is sent as it is: add `vars: {}` to the manifest to have it expanded";
            reader.warn(&reader.origin(node.position), advice);
        }
        Some(node.clone())
    });
}
