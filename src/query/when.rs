//! Times as people type them.

use chrono::{
    DateTime, Datelike, Days, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike,
    Weekday,
};

use crate::format::Age;
use crate::format::time::{Period, UnixMs};

/// The first and the last millisecond that some words cover: a whole day for a date, a whole minute for `14:30`.
pub fn parse(text: &str) -> Option<Period> {
    parse_at(text, &Local::now())
}

fn parse_at<Zone: TimeZone>(text: &str, now: &DateTime<Zone>) -> Option<Period> {
    // The period of `millis` that begins at `first`.
    let lasting = |first: UnixMs, millis: i64| Some(Period { first, last: first + millis - 1 });
    let zone = now.timezone();
    let day = |date: NaiveDate| {
        Some(Period {
            first: local(&zone, date.into(), 1)?.first,
            last: local(&zone, date.succ_opt()?.into(), 1)?.first - 1,
        })
    };
    let text = text.trim();
    let today = now.date_naive();
    let word = text.to_ascii_lowercase();
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return lasting(time.timestamp_millis(), if text.contains('.') { 1 } else { 1000 });
    }
    if let Ok(date) = NaiveDate::parse_from_str(text, "%Y-%m-%d") {
        return day(date).filter(|_| date.year() >= 1000);
    }
    for (format, millis) in [("%H:%M:%S", 1000), ("%H:%M", 60_000)] {
        let dated = NaiveDateTime::parse_from_str(
            word.replace('t', " ").trim_end_matches('z'),
            &format!("%Y-%m-%d {format}"),
        );
        if let Ok(time) =
            dated.or_else(|_| NaiveTime::parse_from_str(text, format).map(|time| today.and_time(time)))
        {
            return if word.ends_with('z') {
                lasting(time.and_utc().timestamp_millis(), millis)
            } else {
                local(&zone, time, millis)
            };
        }
    }
    match word.strip_prefix("last ").unwrap_or(&word).parse::<Weekday>() {
        // The latest such day before today.
        Ok(weekday) => day(today - Days::new(1 + u64::from(today.weekday().pred().days_since(weekday)))),
        _ if word == "today" => day(today),
        _ if word == "yesterday" => day(today.pred_opt()?),
        _ if word == "now" => lasting(now.timestamp_millis(), 1),
        _ => lasting(now.timestamp_millis().checked_sub(Age::millis_of(&word)?)?, 1),
    }
}

/// The period in which the clocks show `time` and the `millis` after it. A time that a change of the clocks repeats lasts
/// from its first coming to the end of its second. A time that a change skips is the empty period at that change.
fn local<Zone: TimeZone>(zone: &Zone, time: NaiveDateTime, millis: i64) -> Option<Period> {
    let moments = |time: NaiveDateTime| {
        let found = zone.from_local_datetime(&time);
        // At the very edge of a change, chrono also offers a moment at which the clocks show another time.
        let is_true =
            |moment: &DateTime<Zone>| zone.from_utc_datetime(&moment.naive_utc()).naive_local() == time;
        let moments = [found.clone().earliest(), found.latest()].into_iter().flatten().filter(is_true);
        let moments: Vec<_> = moments.map(|moment| moment.timestamp_millis()).collect();
        Some((*moments.iter().min()?, *moments.iter().max()?))
    };
    if let Some((first, second)) = moments(time) {
        return Some(Period { first, last: second + millis - 1 });
    }
    let minute = time.with_second(0)?;
    let (change, _) =
        (1..=24 * 60).find_map(|later| moments(minute.checked_add_signed(TimeDelta::minutes(later))?))?;
    Some(Period { first: change, last: change - 1 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::time;

    #[test]
    fn words_cover_the_period_that_a_person_means() {
        let now = DateTime::parse_from_rfc3339("2026-08-19T01:30:00+09:00").unwrap();
        let cases = [
            ("2026-08-18", "2026-08-17T15:00:00Z", 86_400_000),
            ("yesterday", "2026-08-17T15:00:00Z", 86_400_000),
            ("last Tuesday", "2026-08-17T15:00:00Z", 86_400_000),
            ("wednesday", "2026-08-11T15:00:00Z", 86_400_000),
            ("today", "2026-08-18T15:00:00Z", 86_400_000),
            ("00:45", "2026-08-18T15:45:00Z", 60_000),
            ("2026-08-01 09:00:05", "2026-08-01T00:00:05Z", 1000),
            ("2026-08-01T09:00", "2026-08-01T00:00:00Z", 60_000),
            ("2026-08-01T09:00Z", "2026-08-01T09:00:00Z", 60_000),
            ("2026-08-01T09:00:00-02:00", "2026-08-01T11:00:00Z", 1000),
            ("2h", "2026-08-18T14:30:00Z", 1),
            ("3 days ago", "2026-08-15T16:30:00Z", 1),
        ];
        for (text, first, millis) in cases {
            let period = parse_at(text, &now).unwrap();
            assert_eq!(
                (time::utc(period.first).as_str(), period.last - period.first + 1),
                (first, millis),
                "{text}"
            );
        }
        for text in ["01/02/2026", "01-02-03", "2026-13-01", "2", "h", "99999999999999999w", ""] {
            assert_eq!(parse_at(text, &now), None, "{text}");
        }
    }
}
