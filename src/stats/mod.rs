//! Statistics that several modules share.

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

/// numpy's default quantile, in linear time. It reorders the values, and is NaN for none.
pub(crate) fn quantile<T: Copy + Into<f64>>(values: &mut [T], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let position = share * last as f64;
    let order = |left: &T, right: &T| (*left).into().total_cmp(&(*right).into());
    let (_, below, above) = values.select_nth_unstable_by(position as usize, order);
    let below: f64 = (*below).into();
    match position.fract() {
        0.0 => below,
        part => {
            let next = above.iter().map(|value| (*value).into()).fold(f64::INFINITY, f64::min);
            below + part * (next - below)
        }
    }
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
