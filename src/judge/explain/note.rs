//! What holds for a whole explanation.

use crate::support::{coded_enum, figure};

coded_enum! {
    /// What holds for a whole explanation.
    enum Note {
        WorkDiffers { ratio: f64 } = "work_differs" => format!(
            "Most parts have {} times the calls on the new side, so the captures cover different \
             amounts of work. The base's times are multiplied by that, and speed-ups are not listed. Marked steps avoid this.",
            figure((ratio * 100.0).round() / 100.0)
        ),
        AllChangedAlike { ratio: f64 } = "work_differs" => format!(
            "Most parts take {} times as long on the new side, so the captures cover different amounts \
             of work, or the machine's speed differs. The base's times are multiplied by that, and speed-ups are not listed.",
            figure((ratio * 100.0).round() / 100.0)
        ),
        NoiseUnknown = "noise_unknown" =>
            "One profile a side does not show the noise from run to run; give three or more a side.",
        WithinNoise { count: usize } = "within_noise" => match count {
            1 => "1 part moved by no more than its own noise, and is no cause.".to_owned(),
            _ => format!("{count} parts moved by no more than their own noise, and are no cause."),
        },
        RanksSummed = "ranks_summed" =>
            "The ranks of a job are summed. A collective counts with the time of the rank that waited least in it.",
        CommonRanks = "ranks_differ" => "The sides have different ranks, so only those that both have are compared.",
        GpuOnOneSide = "gpu_not_everywhere" =>
            "Only some of the profiles have work of a GPU, so only the host's work is compared.",
        FewSamples { count: u64 } = "few_samples" => format!(
            "A profile has only about {count} samples, so only a large cause can show. Profile longer work, or more runs."
        ),
        StepsOnOneSide = "steps_not_everywhere" =>
            "Only some of the profiles mark their steps, so whole profiles are compared.",
    }
}
