//! Any bytes are refused or read, and appending is allowed exactly where they read whole.

#![no_main]

use digline::register::{Register, validate};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let register = Register::read(bytes);
    let is_whole = register.as_ref().is_ok_and(|register| register.torn.is_none());
    assert_eq!(validate(bytes).is_ok(), is_whole);
    let Ok(register) = register else { return };
    for entry in register.entries() {
        assert!(register.disposition(entry.run.key, entry.baseline.key).is_some());
    }
});
