//! The comparison with rocSOLVER's headers, in `xtask/codegen`, includes this file too.

/// The counterpart of a `z` function for the type with this letter.
pub fn rocsolver_name(name: &str, letter: char) -> String {
    let routine = &name["rocsolver_z".len()..];
    let routine = match routine.split_at(2) {
        ("he", rest) if matches!(letter, 's' | 'd') => format!("sy{rest}"),
        ("un", rest) if matches!(letter, 's' | 'd') => format!("or{rest}"),
        _ => routine.to_owned(),
    };
    format!("rocsolver_{letter}{routine}")
}
