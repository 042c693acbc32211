//! The directory: merging, removing, damage and who may use it.

use std::fs;
use std::time::Duration;

use ddlq_protocol::QueuePaths;
use ddlq_store::{GapCause, Recording};

use super::{BOTH, SQL, Studio, znodes};
use crate::{CancellationToken, HistoryError, HistoryStore, Recorder, Span};

/// Each recorder begins a file of its own.
async fn record_entries(studio: &Studio, count: usize) {
    for _ in 0..count {
        studio.scene.done_by(SQL, BOTH, BOTH).await;
        studio.record_once().await;
    }
}

#[tokio::test]
async fn small_files_are_merged_and_a_merge_that_is_cut_short_does_no_harm() {
    let studio = Studio::new().await;
    record_entries(&studio, 4).await;
    let early: Vec<_> = studio.files().into_iter().skip(1).map(|path| (fs::read(&path).unwrap(), path)).collect();
    record_entries(&studio, 8).await;
    assert!(studio.files().len() <= 9);
    let gaps = studio.open(Span::Everything).await.gaps();
    for (content, path) in early {
        assert!(!path.exists());
        fs::write(path, content).unwrap();
    }
    let history = studio.open(Span::Everything).await;
    assert!(znodes(&history).await == znodes(&*studio.scene.store).await);
    assert_eq!((history.gaps(), gaps.len()), (gaps, 11));
}

#[tokio::test]
async fn keep_removes_what_has_long_gone_and_nothing_that_is_still_queued() {
    let mut studio = Studio::new().await;
    let keep = Duration::from_millis(200);
    studio.options.keep = Some(keep);
    let cleaned = studio.scene.submit(SQL, BOTH).await;
    let queued = studio.scene.submit(SQL, BOTH).await;
    studio.record_once().await;
    studio.scene.remove(&cleaned, &[]).await;
    for _ in 0..3 {
        tokio::time::sleep(keep).await;
        studio.record_once().await;
    }
    assert_eq!(studio.entry_names(Span::Everything).await, [queued]);
    assert_eq!(studio.losses().await, []);
}

#[tokio::test]
async fn a_damaged_or_missing_file_is_a_gap_and_the_next_recorder_goes_on() {
    for is_removed in [true, false] {
        let studio = Studio::new().await;
        record_entries(&studio, 3).await;
        let file = &studio.files()[studio.files().len() - 2];
        if is_removed { fs::remove_file(file) } else { fs::write(file, "PAR1") }.unwrap();
        assert!(matches!(studio.losses().await[..], [GapCause::Damaged(_)]));
        record_entries(&studio, 1).await;
        assert_eq!(studio.entry_names(Span::Everything).await.len(), 4);
        assert!(matches!(studio.losses().await[..], [GapCause::Damaged(_)]));
    }
}

#[tokio::test]
async fn a_damaged_file_that_is_restored_hides_nothing_that_came_after() {
    let studio = Studio::new().await;
    record_entries(&studio, 2).await;
    let newest = studio.files().pop().unwrap();
    let sound = fs::read(&newest).unwrap();
    fs::write(&newest, "PAR1").unwrap();
    record_entries(&studio, 1).await;
    fs::write(&newest, sound).unwrap();
    assert!(znodes(&studio.open(Span::Everything).await).await == znodes(&*studio.scene.store).await);
}

#[tokio::test]
async fn no_flipped_bit_changes_a_statement_or_causes_a_panic() {
    let studio = Studio::new().await;
    let entry = studio.scene.paths.entry(&studio.scene.done_by(SQL, BOTH, BOTH).await);
    studio.record_once().await;
    let expected = znodes(&*studio.scene.store).await.remove(&entry).unwrap().data;
    let files = studio.files();
    files[1..].iter().for_each(|file| fs::remove_file(file).unwrap());
    let sound = fs::read(&files[0]).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut noticed = 0;
    for at in 0..sound.len() {
        let mut content = sound.clone();
        content[at] ^= 1 << random.u8(..8);
        fs::write(&files[0], content).unwrap();
        match HistoryStore::open(studio.path(), Span::Everything).await {
            Ok(history) => {
                let session = ddlq_store::Store::session(&history).await.unwrap();
                assert_eq!(session.get(&entry).await.unwrap().unwrap().data, expected, "byte {at}");
            }
            Err(_) => noticed += 1,
        }
    }
    assert!(noticed > sound.len() / 3, "{noticed} of {}", sound.len());
}

#[tokio::test]
async fn a_later_format_is_refused() {
    let studio = Studio::new().await;
    studio.record_once().await;
    let file = &studio.files()[0];
    let mut content = fs::read(file).unwrap();
    let key = b"ddlq.history.version";
    // The key is followed by a field's tag and the value's length.
    let at = content.windows(key.len()).position(|bytes| bytes == key).unwrap() + key.len() + 2;
    content[at] = b'2';
    fs::write(file, content).unwrap();
    let opened = HistoryStore::open(studio.path(), Span::Everything).await;
    assert!(matches!(opened, Err(HistoryError::NewerFormat { version: 2, .. })));
}

#[tokio::test]
async fn a_directory_has_one_recorder_and_one_queue() {
    let studio = Studio::new().await;
    let take = studio.start().await;
    let open = |queue| Recorder::open(queue, studio.path(), studio.options.clone());
    assert!(matches!(open(&studio.queue), Err(HistoryError::InUse(_))));
    take.stop().await;
    let other = studio.queue.clone().with_paths(QueuePaths::new("/other", "/registry"));
    assert!(matches!(open(&other).unwrap().run(CancellationToken::new()).await, Err(HistoryError::OtherQueue { .. })));
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;

    let studio = Studio::new().await;
    record_entries(&studio, 2).await;
    for path in studio.files().into_iter().chain([studio.path()]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}
