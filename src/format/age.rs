//! A length of time as users give it, such as `30m` or `180d`.

use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Age {
    /// As it was given.
    pub text: String,
    pub millis: i64,
}

impl Age {
    /// An age such as `2h` or `3 days ago`, in milliseconds.
    pub fn millis_of(text: &str) -> Option<i64> {
        let (number, unit) = text.split_at(text.find(|char: char| !char.is_ascii_digit())?);
        let seconds = match unit.trim_end_matches("ago").trim() {
            "s" | "sec" | "second" | "seconds" => 1,
            "m" | "min" | "minute" | "minutes" => 60,
            "h" | "hour" | "hours" => 3600,
            "d" | "day" | "days" => 86_400,
            "w" | "week" | "weeks" => 604_800,
            _ => return None,
        };
        number.parse::<i64>().ok()?.checked_mul(seconds * 1000)
    }
}

impl FromStr for Age {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let millis =
            Self::millis_of(text).ok_or("give a number and s, m (minutes), h, d or w, as in 180d")?;
        Ok(Self { text: text.into(), millis })
    }
}
