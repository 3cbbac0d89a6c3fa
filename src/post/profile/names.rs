//! Short names, which people can read and which stay the same from build to build.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A longer symbol is left mangled, since demangling can take time and memory without bound.
const LONGEST_MANGLED: usize = 16_384;
const LONGEST_DEMANGLED: usize = 65_536;
/// These kernels only start the one that their first template argument names.
const WRAPPERS: [&str; 3] = ["cutlass::Kernel<", "cutlass::Kernel2<", "cutlass::device_kernel<"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Takes at most so much text.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0 += text;
        if self.0.len() > LONGEST_DEMANGLED { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// A symbol of Rust or C++ as its source spells it. Any other name stays as it is.
pub(super) fn demangled(symbol: &str) -> Cow<'_, str> {
    if !symbol.starts_with('_') || symbol.len() > LONGEST_MANGLED {
        return symbol.into();
    }
    // A compiler's suffix follows a dot.
    let of_cpp = || {
        let mangled = symbol.split('.').next()?;
        let parsed =
            cpp_demangle::Symbol::new(mangled).ok().filter(|_| symbol.starts_with("_Z"))?;
        let mut text = Bounded(String::new());
        parsed.structured_demangle(&mut text, &Default::default()).ok().map(|()| text.0)
    };
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => format!("{name:#}").into(),
        Err(_) => of_cpp().map_or(symbol.into(), Cow::Owned),
    }
}

/// The name in a C++ symbol whose types the demangler does not know, such as bfloat16.
fn name_in_mangled(symbol: &str) -> Option<String> {
    let mut rest = symbol.strip_prefix("_Z")?.trim_start_matches('L');
    let is_nested = rest.starts_with('N');
    rest = rest.trim_start_matches(['N', 'K']);
    let mut words = Vec::new();
    while let Some(digits @ 1..) = rest.find(|letter: char| !letter.is_ascii_digit()) {
        let (word, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
        if !word.starts_with("_GLOBAL__N") {
            words.push(word);
        }
        rest = after.trim_start_matches('L');
        if !is_nested {
            break;
        }
    }
    (!words.is_empty()).then(|| words.join("::"))
}

/// The short name of a function or a kernel, from its [`demangled`] one.
pub(super) fn short_name(full: &str) -> String {
    let short = python_function(full)
        .or_else(|| name_in_mangled(full))
        .unwrap_or_else(|| native_function(full));
    if short.is_empty() { full.to_owned() } else { short }
}

/// Such as `forward (model.py)`. Its line and its folder may differ in the next commit.
fn python_function(full: &str) -> Option<String> {
    static OF_PYTORCH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?<file>.+)\(-?[0-9]+\): (?<function>.+)$"));
    static OF_PY_SPY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?<function>[^ ]+) \((?<file>.+?\.pyx?|<.+>|.+?:[0-9]+)(?::[0-9]+)?\)$")
    });
    if let Some(built_in) = full.strip_prefix("<built-in ") {
        return built_in.trim_end_matches('>').split(' ').nth(1).map(str::to_owned);
    }
    if !full.contains(" (") && !full.contains("): ") {
        return None;
    }
    let found = OF_PYTORCH.captures(full).or_else(|| OF_PY_SPY.captures(full))?;
    let file = found["file"].rsplit(['/', '\\']).next()?;
    let without_line = file.rsplit_once(':').filter(|(_, line)| line.parse::<u32>().is_ok());
    Some(format!("{} ({})", &found["function"], without_line.map_or(file, |(file, _)| file)))
}

fn native_function(full: &str) -> String {
    let mut name = full.strip_prefix("void ").unwrap_or(full);
    if let Some(wrapped) = WRAPPERS.iter().find_map(|wrapper| name.strip_prefix(wrapper)) {
        name = wrapped.split(['<', '>', ',']).next().unwrap_or(wrapped);
    }
    let name = name.replace("(anonymous namespace)::", "").replace("<unnamed>::", "");
    let (bare, has_parameters) = without_brackets(&without_rust_trait(&name));
    let is_kept = |segment: &&str| !segment.is_empty() && !is_rust_hash(segment);
    let segments: Vec<&str> = bare.split("::").map(str::trim).filter(is_kept).collect();
    let joined = segments.join("::");
    let mut name = joined.trim_end_matches(" const").trim_end();
    if has_parameters {
        // The return type comes before the last space, unless that belongs to `operator new`.
        let end = name.find("operator").unwrap_or(name.len());
        name = &name[name[..end].rfind(' ').map_or(0, |space| space + 1)..];
    }
    let suffixes =
        ["@@", ".llvm.", ".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".kd"];
    let end = suffixes.iter().filter_map(|suffix| name.find(suffix)).min();
    name[..end.unwrap_or(name.len())].to_owned()
}

fn is_rust_hash(segment: &str) -> bool {
    let digits = segment.strip_prefix('h').unwrap_or_default();
    digits.len() == 16 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Turns `<Type as Trait>::method` into `Type::method`.
fn without_rust_trait(name: &str) -> Cow<'_, str> {
    let Some(inner) = name.strip_prefix('<') else { return name.into() };
    let Some(end) = closing_bracket(name).filter(|end| name[*end..].starts_with("::")) else {
        return name.into();
    };
    let own = &inner[..end - 2];
    let own = match own.rsplit_once(" as ") {
        // A type parameter or a primitive says less than its trait.
        Some((own, its_trait)) if !own.contains("::") => its_trait,
        Some((own, _)) => own,
        None => own,
    };
    let own = own.trim_start_matches(['&', '*']).trim_start_matches("mut ");
    format!("{own}{}", &name[end..]).into()
}

/// The position after the bracket that closes the one with which `text` begins.
fn closing_bracket(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let open = *bytes.first()?;
    let close = *b">)]}".get(b"<([{".iter().position(|byte| *byte == open)?)?;
    let mut depth = 0;
    for (at, byte) in bytes.iter().enumerate() {
        let is_arrow = *byte == b'>' && at > 0 && bytes[at - 1] == b'-';
        if *byte == open {
            depth += 1;
        } else if *byte == close && !is_arrow {
            depth -= 1;
            if depth == 0 {
                return Some(at + 1);
            }
        }
    }
    None
}

/// Drops template arguments, parameters and the marks of closures. Also says whether it had parameters.
fn without_brackets(name: &str) -> (String, bool) {
    let mut bare = String::new();
    let mut has_parameters = false;
    let mut rest = name;
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        if ends_with_operator(&bare) && !letter.is_alphanumeric() && letter != '_' {
            let signs = rest.find(|letter| !"<>=!+-*/%&|^~[]".contains(letter));
            length =
                if rest.starts_with("()") { 2 } else { signs.unwrap_or(rest.len()).max(length) };
        } else if "<([{".contains(letter) && !is_part_of_name(&bare, rest) {
            has_parameters |= letter == '(';
            // A tool may have cut a long name short.
            rest = &rest[closing_bracket(rest).unwrap_or(rest.len())..];
            continue;
        }
        bare += &rest[..length];
        rest = &rest[length..];
    }
    (bare, has_parameters)
}

fn ends_with_operator(name: &str) -> bool {
    let before = name.trim_end().strip_suffix("operator");
    before.is_some_and(|before| before.is_empty() || before.ends_with([':', ' ']))
}

/// As the brackets are in Go's `main.(*Server).Run`, in `GC (young)` and in `[libc.so.6]`.
fn is_part_of_name(before: &str, bracket: &str) -> bool {
    let stands_apart = before.is_empty() || before.ends_with(['.', ' ']);
    stands_apart && !bracket.starts_with("[clone")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_what_changes_from_build_to_build() {
        for (full, short) in [
            ("void ns::add<4, Op<float>, std::array<char*, 2ul> >(int, Op<float>)", "ns::add"),
            ("void ns::(anonymous namespace)::norm<float>(int)", "ns::norm"),
            ("void ns::each<(int)8, f(T &)::[lambda(float) (instance 1)]>(int, T2)", "ns::each"),
            ("std::enable_if<!(false), void>::type gemv::kernel<int>(int)", "gemv::kernel"),
            ("void cutlass::Kernel2<gemm_128x64_tn>(gemm_128x64_tn::Params)", "gemm_128x64_tn"),
            ("_ZN2ns5scaleIfEEvPT_i", "ns::scale"),
            ("_ZN2ns4normIDF16bLi256EEEvPT_", "ns::norm"),
            ("_Z5scalePfi.kd", "scale"),
            ("reduce(float*) [clone .kd]", "reduce"),
            ("_ZN3app5parse17h0123456789abcdefE", "app::parse"),
            ("_RNvCs1234_3app5parse", "app::parse"),
            ("app::parse::{{closure}}::h0123456789abcdef", "app::parse"),
            ("<app::List<T> as core::ops::Drop>::drop", "app::List::drop"),
            ("<T as core::cmp::Ord>::max", "core::cmp::Ord::max"),
            ("alloc::slice::<impl [T]>::sort", "alloc::slice::sort"),
            ("Matrix::operator()(int, int) const", "Matrix::operator()"),
            ("Key::operator<(Key const&)", "Key::operator<"),
            ("operator new(unsigned long)", "operator new"),
            ("run_operator(int)", "run_operator"),
            ("hash.constprop.0", "hash"),
            ("main.(*Server).Run", "main.(*Server).Run"),
            ("GC (young)", "GC (young)"),
            ("[libc.so.6]", "[libc.so.6]"),
            ("<module>", "<module>"),
            ("<module> (/tmp/a/bench.py:12)", "<module> (bench.py)"),
            ("load (<frozen importlib._bootstrap>:690)", "load (<frozen importlib._bootstrap>)"),
            ("models/net.py(218): forward", "forward (net.py)"),
            ("<built-in function sleep>", "sleep"),
            ("cut<off, within", "cut"),
        ] {
            assert_eq!(short_name(&demangled(full)), short, "{full}");
        }
    }

    #[test]
    fn no_piece_of_a_name_is_too_odd() {
        let name = "<é as T<[u8]>>::operator<<é>(_ZN9é->{x}) const (a.py:1)";
        let places: Vec<usize> = name.char_indices().map(|(at, _)| at).collect();
        for (start, end) in places.iter().flat_map(|at| places.iter().map(move |end| (*at, *end))) {
            if start < end {
                assert!(!short_name(&demangled(&name[start..end])).is_empty());
            }
        }
    }
}
