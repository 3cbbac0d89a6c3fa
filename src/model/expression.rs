//! Arithmetic on named values: `+ - * /`, parentheses and numbers.

use std::str::FromStr;

/// It bounds the depth of the parser's calls too.
const LONGEST: usize = 500;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Expression {
    /// In the order in which they first appear.
    pub(super) names: Vec<String>,
    root: Node,
}

#[derive(Debug, Clone, PartialEq)]
enum Node {
    Number(f64),
    /// Its place in `names`.
    Name(usize),
    Operation(char, Box<[Node; 2]>),
}

impl Expression {
    /// `values` has one for each of its names.
    pub(super) fn evaluate(&self, values: &[f64]) -> f64 {
        self.root.evaluate(values)
    }
}

impl Node {
    fn evaluate(&self, values: &[f64]) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Name(index) => values[*index],
            Self::Operation(sign, sides) => {
                let [left, right] = sides.each_ref().map(|side| side.evaluate(values));
                match sign {
                    '+' => left + right,
                    '-' => left - right,
                    '*' => left * right,
                    // Infinity would turn into a plausible 0 in a further division.
                    _ if right == 0.0 => f64::NAN,
                    _ => left / right,
                }
            }
        }
    }
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!(
                "the expression is longer than {LONGEST} bytes; derive it in steps"
            ));
        }
        let mut parser = Parser { rest: text, names: Vec::new() };
        let root = parser.sum()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("one of + - * /"));
        }
        Ok(Self { names: parser.names, root })
    }
}

struct Parser<'a> {
    rest: &'a str,
    names: Vec<String>,
}

impl Parser<'_> {
    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end of the expression"),
            rest => format!("expected {what} at {rest:?}"),
        }
    }

    fn take(&mut self, signs: &str) -> Option<char> {
        let mut letters = self.rest.trim_start().chars();
        let sign = letters.next().filter(|letter| signs.contains(*letter))?;
        self.rest = letters.as_str();
        Some(sign)
    }

    fn sum(&mut self) -> Result<Node, String> {
        self.chain("+-", |parser| parser.chain("*/", Self::factor))
    }

    fn chain(
        &mut self,
        signs: &str,
        part: fn(&mut Self) -> Result<Node, String>,
    ) -> Result<Node, String> {
        let mut left = part(self)?;
        while let Some(sign) = self.take(signs) {
            left = Node::Operation(sign, Box::new([left, part(self)?]));
        }
        Ok(left)
    }

    fn factor(&mut self) -> Result<Node, String> {
        match self.take("-({") {
            Some('-') => Ok(Node::Operation('-', Box::new([Node::Number(0.0), self.factor()?]))),
            Some('(') => {
                let inner = self.sum()?;
                self.take(")").map(|_| inner).ok_or_else(|| self.expected("`)`"))
            }
            Some(_) => {
                let (name, rest) = self.rest.split_once('}').ok_or("a `{` is never closed")?;
                self.rest = rest;
                Ok(self.name(name))
            }
            None => self.word(),
        }
    }

    fn word(&mut self) -> Result<Node, String> {
        let text = self.rest.trim_start();
        let is_number = text.starts_with(|letter: char| letter.is_ascii_digit() || letter == '.');
        let belongs = |&(at, letter): &(usize, char)| {
            let is_exponent =
                is_number && "+-".contains(letter) && text[..at].ends_with(['e', 'E']);
            letter.is_alphanumeric() || "_.".contains(letter) || is_exponent
        };
        let end = text.char_indices().find(|it| !belongs(it)).map_or(text.len(), |(at, _)| at);
        let node = match &text[..end] {
            "" => None,
            word if is_number => word.parse().ok().map(Node::Number),
            word => Some(self.name(word)),
        };
        let node = node.ok_or_else(|| self.expected("a number, a metric's name, or {any name}"))?;
        self.rest = &text[end..];
        Ok(node)
    }

    fn name(&mut self, name: &str) -> Node {
        let known = self.names.iter().position(|known| known == name);
        self.names.extend(known.is_none().then(|| name.to_owned()));
        Node::Name(known.unwrap_or(self.names.len() - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::Expression;

    #[test]
    fn it_follows_the_usual_order() {
        for (text, value) in [
            ("a - b - 1", 3.0),
            ("a / b / 3", 1.0),
            ("1 + a*b", 13.0),
            ("-(a + b) * -2e-1", 1.6),
            ("a * {b - c} + a", 18.0),
            ("größe.p99/b", 3.0),
        ] {
            assert_eq!(text.parse::<Expression>().unwrap().evaluate(&[6.0, 2.0]), value, "{text}");
        }
        assert!("1/(1/a)".parse::<Expression>().unwrap().evaluate(&[0.0]).is_nan());
    }

    #[test]
    fn it_says_where_it_is_wrong() {
        let deep = ["(".repeat(500), "-".repeat(500), "(".repeat(100_000)];
        let all = ["", "a +", "(a", "a)", "a b", "2x", "a ^ 2", "{a", "1e"];
        for text in all.into_iter().chain(deep.iter().map(String::as_str)) {
            assert!(text.parse::<Expression>().is_err(), "{text}");
        }
        assert_eq!(
            "a ^ 2".parse::<Expression>().unwrap_err(),
            r#"expected one of + - * / at "^ 2""#
        );
    }
}
