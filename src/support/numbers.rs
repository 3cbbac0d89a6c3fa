//! Means, deviations and quantiles.

/// numpy's mean, to the last bit.
pub(crate) fn mean(values: &[f64]) -> f64 {
    pairwise_sum(values) / values.len() as f64
}

fn pairwise_sum(values: &[f64]) -> f64 {
    if values.len() > 128 {
        let (left, right) = values.split_at(values.len() / 16 * 8);
        return pairwise_sum(left) + pairwise_sum(right);
    }
    let (rows, rest) = values.as_chunks::<8>();
    let add = |sums: [f64; 8], row: &[f64; 8]| std::array::from_fn(|lane| sums[lane] + row[lane]);
    let [a, b, c, d, e, f, g, h] = rows.iter().fold([0.0; 8], add);
    rest.iter().fold(((a + b) + (c + d)) + ((e + f) + (g + h)), |sum, value| sum + value)
}

/// The mean, and the standard deviation with n - 1, which is NaN for one value.
pub(crate) fn mean_and_deviation<T: Copy + Into<f64>>(values: &[T]) -> (f64, f64) {
    // Measured from the first value, constant values have a deviation of exactly 0.
    let first = values.first().map_or(f64::NAN, |value| (*value).into());
    let count = values.len() as f64;
    let offsets = values.iter().map(|value| (*value).into() - first);
    let mean = offsets.clone().sum::<f64>() / count;
    let squares: f64 = offsets.map(|offset| (offset - mean).powi(2)).sum();
    (first + mean, (squares / (count - 1.0)).sqrt())
}

#[cfg(feature = "compare")]
pub(crate) fn range<T: Copy + Into<f64>>(values: impl IntoIterator<Item = T>) -> (f64, f64) {
    let widen = |(min, max): (f64, f64), value: f64| {
        (if value < min { value } else { min }, if value > max { value } else { max })
    };
    values.into_iter().map(Into::into).fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// numpy's default quantile, in linear time. It reorders the values, and is NaN for none.
#[cfg(feature = "compare")]
pub(crate) fn quantile<T: Copy + Into<f64>>(values: &mut [T], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let position = share * last as f64;
    let order = |left: &T, right: &T| (*left).into().total_cmp(&(*right).into());
    let (_, below, above) = values.select_nth_unstable_by(position as usize, order);
    let below: f64 = (*below).into();
    if position.fract() == 0.0 {
        return below;
    }
    let next = above.iter().map(|value| (*value).into()).fold(f64::INFINITY, f64::min);
    below + position.fract() * (next - below)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        let at = |share| quantile(&mut [10.0, 1.0, 4.0, 2.0], share);
        assert_eq!([0.0, 0.5, 0.75, 1.0].map(at), [1.0, 3.0, 5.5, 10.0]);
    }
}
