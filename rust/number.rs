//! Numbers as Python computes and spells them, since Python wrote the stored ones.

use num_bigint::BigUint;

/// Stored numbers have six decimals.
pub const STEPS: f64 = 1e6;

/// Python's `round(x, 6)`: the exact binary value to six decimals, ties to even.
pub fn round6(x: f64) -> f64 {
    let scaled = x * STEPS;
    let nearest = (steps(x) as f64).copysign(x);
    // The product is itself rounded, so it decides only when it is clear of a tie.
    if scaled.abs() < 1e12 && (scaled - nearest).abs() < 0.499 {
        return nearest / STEPS;
    }
    format!("{x:.6}").parse().expect("a formatted float parses")
}

/// A rounded number as a whole count of millionths, in which sums are exact.
pub fn steps(x: f64) -> i64 {
    // `round` would be a call into libm.
    (x * STEPS + 0.5f64.copysign(x)) as i64
}

/// Hands Python's `repr` of a finite float to `use_text`.
pub fn with_repr<T>(x: f64, use_text: impl FnOnce(&str) -> T) -> T {
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(x);
    if x == 0.0 || (1e-4..1e16).contains(&x.abs()) {
        return use_text(shortest);
    }
    // zmij writes 1e-5 to 1e-4 without an exponent, and pads no exponent to two digits.
    let sign = if x.is_sign_negative() { "-" } else { "" };
    let (mantissa, exponent) = match shortest.trim_start_matches('-').split_once('e') {
        Some((mantissa, exponent)) => (mantissa.to_owned(), exponent.parse().expect("digits")),
        None => {
            let (first, rest) = shortest.trim_start_matches(['-', '0', '.']).split_at(1);
            (format!("{first}{}{rest}", if rest.is_empty() { "" } else { "." }), -5)
        }
    };
    use_text(&format!("{sign}{mantissa}e{exponent:+03}"))
}

/// Python's `round(statistics.stdev(samples), 6)`, for two or more stored samples.
pub fn rounded_stdev(samples: &[f64]) -> f64 {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let squares: f64 = samples.iter().map(|x| (x - mean).powi(2)).sum();
    let estimate = (squares / (count - 1.0)).sqrt();
    let near_a_tie = ((estimate * STEPS).fract() - 0.5).abs() < 1e-3;
    round6(if near_a_tie { exact_stdev(samples) } else { estimate })
}

/// The correctly rounded root of the exact variance.
fn exact_stdev(samples: &[f64]) -> f64 {
    // A stored sample is 0 or lies in [1e-6, 1], so this scale makes it a whole number, and
    // leaves the root far more bits than a double holds.
    let scale = 2f64.powi(110);
    let whole = || samples.iter().map(|x| BigUint::from((x * scale) as u128));
    let count = samples.len();
    let numerator =
        whole().map(|x| &x * &x).sum::<BigUint>() * count - whole().sum::<BigUint>().pow(2);
    let denominator = BigUint::from(count) * (count - 1);
    let root = (&numerator / &denominator).sqrt();
    // Rounding to odd first keeps the conversion to a double from rounding twice.
    let inexact = root.pow(2) * denominator != numerator;
    let root = u128::try_from(root).expect("a deviation is below 1") | u128::from(inexact);
    root as f64 / scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_the_exact_binary_value() {
        for (x, rounded) in [
            (0.6999995, 0.699999),
            (0.0078125, 0.007812),
            (0.0000025, 3e-6),
            (0.9999996, 1.0),
            (60522207830.0541, 60522207830.0541),
            (1e300, 1e300),
        ] {
            assert_eq!(round6(x), rounded);
        }
        assert!(round6(-1e-9).is_sign_negative());
    }

    #[test]
    fn spells_floats_as_python_does() {
        let cases = [
            (1.0, "1.0"),
            (-0.0, "-0.0"),
            (1e-4, "0.0001"),
            (1.2e-5, "1.2e-05"),
            (-5e-5, "-5e-05"),
            (3e-6, "3e-06"),
            (1e15, "1000000000000000.0"),
            (1e16, "1e+16"),
            (-1.5e300, "-1.5e+300"),
        ];
        for (x, text) in cases {
            with_repr(x, |spelt| assert_eq!(spelt, text));
        }
    }

    #[test]
    fn deviation_is_exact_on_a_tie() {
        assert_eq!(rounded_stdev(&[0.824, 0.824, 0.824, 0.921669]), 0.048835);
        assert_eq!(rounded_stdev(&[0.5, 0.5]), 0.0);
        assert_eq!(rounded_stdev(&[0.5, 0.7, 0.9]), 0.2);
        // Exactly halfway between two doubles, so it goes to the even one.
        assert_eq!(exact_stdev(&[0.03, 0.03, 0.03, 0.51]), 0.24);
    }
}
