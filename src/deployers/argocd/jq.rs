//! The part of jq in which `jqPathExpressions` are usually written: keys, indexes, `[]`, `?`, pipes, and `select` with
//! comparisons. An expression comes from the cluster, and the whole language could loop for ever.

use serde_json::Value;

/// An expression that names places in an object.
pub struct JqPath(Vec<Step>);

enum Step {
    /// `is_optional` is a trailing `?`, which skips a value of the wrong type.
    Child { child: Child, is_optional: bool },
    /// It keeps a value that passes all the tests of any one group.
    Select(Vec<Vec<Test>>),
}

enum Child {
    Key(String),
    Index(usize),
    Each,
}

struct Test {
    keys: Vec<String>,
    is_equal: bool,
    literal: Value,
}

/// jq stops at a value of the wrong type.
struct TypeError;

/// A JSON pointer, and the value there. That is null for a place that does not exist.
type Place<'v> = (String, &'v Value);

impl JqPath {
    /// `None` if the expression uses more of the language.
    pub fn parse(expression: &str) -> Option<Self> {
        let mut parser = Parser(expression);
        let mut steps = Vec::new();
        loop {
            if parser.take("select(") {
                steps.push(Step::Select(parser.condition()?));
            } else if !parser.0.trim_start().starts_with('.') {
                return None;
            }
            steps.extend(parser.children()?);

            if !parser.take("|") {
                return parser.0.trim().is_empty().then_some(Self(steps));
            }
        }
    }

    /// The places that it names, in the order of the document. Argo CD disregards an expression that fails.
    pub fn pointers(&self, root: &Value) -> Vec<String> {
        let mut places = vec![(String::new(), root)];
        for step in &self.0 {
            match places.iter().map(|place| step.follow(place)).collect::<Result<Vec<_>, _>>() {
                Ok(next) => places = next.concat(),
                Err(TypeError) => return Vec::new(),
            }
        }
        places.into_iter().map(|(pointer, _)| pointer).collect()
    }
}

impl Step {
    fn follow<'v>(&self, place: &Place<'v>) -> Result<Vec<Place<'v>>, TypeError> {
        match self {
            Self::Child { child, is_optional: true } => Ok(child.follow(place).unwrap_or_default()),
            Self::Child { child, .. } => child.follow(place),
            Self::Select(groups) => {
                for tests in groups {
                    if passes_all(tests, place.1)? {
                        return Ok(vec![place.clone()]);
                    }
                }
                Ok(Vec::new())
            }
        }
    }
}

impl Child {
    fn follow<'v>(&self, (pointer, value): &Place<'v>) -> Result<Vec<Place<'v>>, TypeError> {
        let below = |token: &str| format!("{pointer}/{}", token.replace('~', "~0").replace('/', "~1"));
        Ok(match (self, *value) {
            (Self::Key(key), Value::Object(_) | Value::Null) => vec![(below(key), &value[key])],
            (Self::Index(index), Value::Array(_) | Value::Null) => vec![(below(&index.to_string()), &value[index])],
            (Self::Each, Value::Object(fields)) => fields.iter().map(|(key, field)| (below(key), field)).collect(),
            (Self::Each, Value::Array(items)) => {
                items.iter().enumerate().map(|(index, item)| (below(&index.to_string()), item)).collect()
            }
            _ => return Err(TypeError),
        })
    }
}

fn passes_all(tests: &[Test], value: &Value) -> Result<bool, TypeError> {
    for Test { keys, is_equal, literal } in tests {
        let found = keys.iter().try_fold(value, |value, key| match value {
            Value::Object(_) | Value::Null => Ok(&value[key]),
            _ => Err(TypeError),
        })?;
        if crate::model::value::same(found, literal) != *is_equal {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Holds the text that is still to be read.
struct Parser<'t>(&'t str);

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn children(&mut self) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            let child = if self.take("[") || self.take(".[") {
                self.bracket()?
            } else if self.take(".") {
                Child::Key(self.key()?)
            } else {
                return Some(steps);
            };
            steps.push(Step::Child { child, is_optional: self.take("?") });
        }
    }

    fn bracket(&mut self) -> Option<Child> {
        if self.take("]") {
            return Some(Child::Each);
        }
        let child = match self.literal()? {
            Value::String(key) => Child::Key(key),
            number => Child::Index(number.as_u64()?.try_into().ok()?),
        };
        self.take("]").then_some(child)
    }

    fn key(&mut self) -> Option<String> {
        if self.0.starts_with('"') {
            return self.literal()?.as_str().map(String::from);
        }
        let word = self.word();
        word.starts_with(|first: char| !first.is_ascii_digit()).then(|| word.into())
    }

    fn word(&mut self) -> &str {
        let end = self.0.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(self.0.len());
        let (word, rest) = self.0.split_at(end);
        self.0 = rest;
        word
    }

    /// A string, a whole number, a boolean or null.
    fn literal(&mut self) -> Option<Value> {
        self.0 = self.0.trim_start();
        if !self.0.starts_with('"') {
            return serde_json::from_str(self.word()).ok();
        }
        let mut values = serde_json::Deserializer::from_str(self.0).into_iter();
        let string = values.next()?.ok()?;
        self.0 = self.0.get(values.byte_offset()..)?;
        Some(string)
    }

    /// Reads up to the closing parenthesis.
    fn condition(&mut self) -> Option<Vec<Vec<Test>>> {
        let mut groups = vec![vec![self.test()?]];
        while !self.take(")") {
            if self.take("or") {
                groups.push(Vec::new());
            } else if !self.take("and") {
                return None;
            }
            groups.last_mut()?.push(self.test()?);
        }
        Some(groups)
    }

    fn test(&mut self) -> Option<Test> {
        let as_key = |step| match step {
            Step::Child { child: Child::Key(key), is_optional: false } => Some(key),
            _ => None,
        };
        let keys: Vec<_> = self.children()?.into_iter().map(as_key).collect::<Option<_>>()?;
        let is_equal = self.take("==");
        if keys.is_empty() || (!is_equal && !self.take("!=")) {
            return None;
        }
        Some(Test { keys, is_equal, literal: self.literal()? })
    }
}

#[test]
fn an_expression_names_its_places_or_is_not_understood() {
    let object = serde_json::json!({
        "a": {"x/y": 1},
        "list": [{"name": "one", "port": 80}, {"name": "two", "port": 81, "inner": [1]}],
    });
    let table: [(&str, Option<&[&str]>); 14] = [
        (r#".a."x/y""#, Some(&["/a/x~1y"])),
        (r#".["a"] | .["x/y"]"#, Some(&["/a/x~1y"])),
        (".list[1].name", Some(&["/list/1/name"])),
        (r#".list[] | select(.name == "two").port"#, Some(&["/list/1/port"])),
        (r#".list[] | select(.name != "two" or .port == 81 and .name == "x") | .port"#, Some(&["/list/0/port"])),
        (".list[].inner[]?", Some(&["/list/1/inner/0"])),
        (".list[].inner[]", Some(&[])),
        (".list.name", Some(&[])),
        (r#".list[] | select(.name | test("o"))"#, None),
        (r#".list[] | select(.name == "\(1)")"#, None),
        (".list[] | select(.port == 80.5)", None),
        (".a, .list", None),
        ("..", None),
        ("", None),
    ];
    for (expression, expected) in table {
        let pointers = JqPath::parse(expression).map(|path| path.pointers(&object).join(" "));
        assert_eq!(pointers, expected.map(|pointers| pointers.join(" ")), "{expression}");
    }
}
