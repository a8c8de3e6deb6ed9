//! Names in AWS. An ARN, a version and a label all take a `:`, which no name here has, so a name is all that a grant
//! has to judge.

use std::fmt;

use super::{Name, enclosed, is_straight, made_of, name};

name! {
    /// `!` is in the names that AWS gives, such as `rds!db-…`.
    AwsSecretName: "a secret's name such as shop/production, not its ARN, with no empty, `.` or `..` part",
    "^[A-Za-z0-9/_+=.@!-]{1,512}$", str::to_owned,
    |text| made_of(text, 512, "/_+=.@!-") && is_straight(text.strip_prefix('/').unwrap_or(text))
}

name! {
    /// Below `/aws/reference`, Parameter Store gives out the secrets of Secrets Manager, which have their own grant.
    AwsParameterName: "a parameter's name such as /shop/production/key, not its ARN, with no version or label, and not below /aws",
    "^[A-Za-z0-9/_.-]{1,1011}$", str::to_owned,
    |text| made_of(text, 1011, "/_.-") && match text.strip_prefix('/') {
        Some(path) => is_straight(path) && !path.split('/').take(1).any(|top| top.eq_ignore_ascii_case("aws")),
        None => is_straight(text) && !text.contains('/'),
    }
}

name! {
    /// It becomes part of a host's name.
    AwsRegion: "a region such as eu-west-1", "^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$", str::to_ascii_lowercase,
    |text| enclosed(text, 63, "-")
}

name! {
    AwsRoleArn: "a role's ARN such as arn:aws:iam::123456789012:role/noust-agent",
    r"^arn:[^:]+:iam::[0-9]{12}:role/\S+$", str::to_owned,
    |text| match text.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "iam", "", account, role] => {
            account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit()) && role.starts_with("role/")
                && text.bytes().all(|byte| byte.is_ascii_graphic())
        }
        _ => false,
    }
}

/// Something that holds a value, or the prefix of several.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum AwsName {
    Secret(AwsSecretName),
    Parameter(AwsParameterName),
}

impl AwsName {
    /// By whole segments, and in the same service.
    pub fn is_within(&self, prefix: &Self) -> bool {
        let rest = match (self, prefix) {
            (Self::Secret(name), Self::Secret(prefix)) => name.strip_prefix(&**prefix),
            (Self::Parameter(name), Self::Parameter(prefix)) => name.strip_prefix(&**prefix),
            _ => None,
        };
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl fmt::Display for AwsName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "the AWS secret {name}"),
            Self::Parameter(name) => write!(f, "the AWS parameter {name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_but_a_plain_name_is_taken() {
        for text in [
            "arn:aws:secretsmanager:eu-west-1:123456789012:secret:shop-AbCdEf",
            "arn:aws:ssm:eu-west-1:123456789012:parameter/shop",
            "/shop/key:1",
            "/shop/key:previous",
            "/shop/../bank",
            "//shop",
            "/shop/",
            "/shop/a b",
            "/",
            "",
        ] {
            assert!(text.parse::<AwsSecretName>().is_err(), "{text}");
            assert!(text.parse::<AwsParameterName>().is_err(), "{text}");
        }
        for text in ["/aws", "/AWS/reference/secretsmanager/bank", "aws/reference/secretsmanager/bank"] {
            assert!(text.parse::<AwsParameterName>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_prefix_ends_at_a_segment_and_stays_in_its_service() {
        let secret = |text: &str| AwsName::Secret(text.parse().unwrap());
        let parameter = |text: &str| AwsName::Parameter(text.parse().unwrap());
        for (name, prefix, is_within) in [
            (secret("shop/web"), secret("shop"), true),
            (secret("rds!db-1"), secret("rds!db-1"), true),
            (parameter("/shop/aws/key"), parameter("/shop"), true),
            (parameter("key"), parameter("key"), true),
            (secret("shopping"), secret("shop"), false),
            (secret("shop-AbCdEf"), secret("shop"), false),
            (secret("/shop/web"), secret("shop"), false),
            (secret("Shop/web"), secret("shop"), false),
            (secret("/shop/key"), parameter("/shop"), false),
            (parameter("/shopping/key"), parameter("/shop"), false),
        ] {
            assert_eq!(name.is_within(&prefix), is_within, "{name} in {prefix}");
        }
    }
}
