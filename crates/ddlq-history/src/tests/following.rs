//! What is recorded, and what is known to be missing.

use std::sync::Arc;

use ddlq_protocol::{Timestamp, entry_name};
use ddlq_queue::{Queue, Secrets};
use ddlq_store::{GapCause, Recording, Store};

use super::{BOTH, SQL, Scene, Studio, now, znodes};
use crate::{HistoryError, HistoryStore, Span};

/// One thing that a server or an operator might do.
async fn change_something(scene: &Scene, queue: &Queue, random: &mut fastrand::Rng) {
    let host = BOTH[random.usize(..2)];
    let id = Scene::id(host);
    let Some(entry) = random.choice(queue.entry_names().await.unwrap()) else {
        scene.submit(SQL, BOTH).await;
        return;
    };
    let paths = scene.paths.of(&entry);
    let has = async |path: String| scene.session.has(&path).await.unwrap();
    let is_open = !has(paths.mark(&id)).await;
    match random.u8(..10) {
        0 if is_open && !has(paths.active_marker(&id)).await => scene.start(&entry, host).await,
        1..=3 if is_open => scene.finish(&entry, host, [0, 0, 60][random.usize(..3)]).await,
        4 if has(scene.paths.liveness_marker(&id)).await => {
            scene.session.delete(&scene.paths.liveness_marker(&id)).await.unwrap();
        }
        4 => scene.online(&[host]).await,
        5 => queue.acknowledge(&*scene.session, &entry, None).await.unwrap(),
        6 => scene.remove(&entry, &[]).await,
        _ => drop(scene.submit(SQL, BOTH).await),
    }
}

async fn each_moment_reads_as_it_was(seed: u64) {
    let studio = Studio::new().await;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut take = studio.start().await;
    let mut moments = Vec::new();
    for _ in 0..8 {
        for _ in 0..random.usize(1..12) {
            change_something(&studio.scene, &studio.queue, &mut random).await;
        }
        if random.u8(..4) == 0 {
            take.stop().await;
            change_something(&studio.scene, &studio.queue, &mut random).await;
            take = studio.start().await;
        }
        moments.push((studio.await_agreement().await, znodes(&*studio.scene.store).await));
    }
    take.stop().await;

    let everything = znodes(&studio.open(Span::Everything).await).await;
    for (time, expected) in moments {
        assert!(znodes(&studio.open(Span::At(time)).await).await == expected, "seed {seed}");
        for (path, node) in expected.iter().filter(|(_, node)| node.stat.ephemeral_owner == 0) {
            assert_eq!(everything.get(path).map(|kept| &kept.data), Some(&node.data), "seed {seed}: {path}");
        }
    }
}

#[tokio::test]
async fn seeded_changes_read_back_at_each_moment_and_all_together() {
    futures::future::join_all((0..8).map(each_moment_reads_as_it_was)).await;
}

#[tokio::test]
async fn a_time_without_a_recorder_is_a_gap_and_so_are_the_entries_lost_in_it() {
    let studio = Studio::new().await;
    let scene = &studio.scene;
    let first = scene.done_by(SQL, BOTH, &["a"]).await;
    studio.record_once().await;
    let in_gap = now();
    scene.remove(&first, &[]).await;
    for _ in 0..2 {
        scene.remove(&scene.submit(SQL, BOTH).await, &[]).await;
    }
    let last = scene.submit(SQL, BOTH).await;
    studio.record_once().await;

    let history = studio.open(Span::Everything).await;
    let causes: Vec<_> = history.gaps().into_iter().map(|gap| gap.cause).collect();
    let unseen = GapCause::Unseen { log: scene.paths.queue().into(), first: entry_name(1), last: entry_name(2) };
    assert_eq!(causes, [GapCause::NotRecorded("no recorder was running".into()), unseen]);
    assert!(!history.cleaning(&scene.paths.entry(&first)).unwrap().was_watched);
    assert_eq!(studio.entry_names(Span::Everything).await, [first.clone(), last]);

    assert_eq!(studio.entry_names(Span::At(in_gap)).await, [first]);
    assert_eq!(studio.open(Span::At(in_gap)).await.gaps()[0].cause, GapCause::ShownInstead);
    let too_early = HistoryStore::open(studio.path(), Span::At(Timestamp::from_millis(1))).await;
    assert!(matches!(too_early, Err(HistoryError::BeforeStart(_))));
}

#[tokio::test]
async fn a_host_is_offline_at_a_cleaning_only_if_the_registry_says_so_afterwards() {
    for has_returned in [false, true] {
        let studio = Studio::new().await;
        let (scene, id) = (&studio.scene, Scene::id("b"));
        scene.online(&["b"]).await;
        scene.session.delete(&scene.paths.liveness_marker(&id)).await.unwrap();
        let entry = scene.done_by(SQL, BOTH, &["a"]).await;
        let take = studio.start().await;
        // Its looks at the start are over.
        scene.submit(SQL, BOTH).await;
        studio.await_agreement().await;
        if has_returned {
            // This fires no watch, which is the same to the recorder as one that is late.
            scene.session.set(&scene.paths.registration(&id), b"", None).await.unwrap();
        }
        scene.remove(&entry, &[]).await;
        take.stop().await;

        let history = studio.open(Span::Everything).await;
        let cleaning = history.cleaning(&scene.paths.entry(&entry)).unwrap();
        assert_eq!(history.was_offline(&id, cleaning.at), !has_returned);
    }
}

#[tokio::test]
async fn after_a_reset_both_entries_of_one_name_are_kept() {
    for is_watched in [true, false] {
        let studio = Studio::new().await;
        let scene = &studio.scene;
        let name = scene.done_by("DROP TABLE before ON CLUSTER c", BOTH, BOTH).await;
        let mut take = Some(studio.start().await);
        if let Some(take) = take.take_if(|_| !is_watched) {
            take.stop().await;
        }
        scene.session.delete_children(scene.paths.queue()).await.unwrap();
        scene.session.delete(scene.paths.queue()).await.unwrap();
        scene.session.create_path(scene.paths.queue()).await.unwrap();
        assert_eq!(scene.submit("DROP TABLE after ON CLUSTER c", BOTH).await, name);
        match take {
            Some(take) => take.stop().await,
            None => studio.record_once().await,
        }

        assert_eq!(studio.losses().await, [GapCause::Reset(scene.paths.queue().into())]);
        let history = Queue::new(Arc::new(studio.open(Span::Everything).await));
        let entries = history.entries(history.entry_names().await.unwrap()).await.unwrap();
        let found: Vec<_> =
            entries.iter().map(|entry| (&*entry.submission.query, entry.hosts[0].has_succeeded())).collect();
        assert_eq!(found, [("DROP TABLE before ON CLUSTER c", true), ("DROP TABLE after ON CLUSTER c", false)]);
    }
}

#[tokio::test]
async fn since_leaves_out_old_entries_unless_a_host_has_yet_to_run_them() {
    let studio = Studio::new().await;
    let scene = &studio.scene;
    let cleaned = scene.done_by(SQL, BOTH, BOTH).await;
    scene.done_by(SQL, BOTH, BOTH).await;
    let waiting = scene.done_by(SQL, BOTH, &["a"]).await;
    let take = studio.start().await;
    let since = now();
    let new = scene.done_by(SQL, BOTH, BOTH).await;
    scene.remove(&cleaned, &[]).await;
    take.stop().await;
    assert_eq!(studio.entry_names(Span::Since(since)).await, [waiting, new]);
}

#[tokio::test]
async fn a_reader_catches_up_with_a_running_recorder() {
    let studio = Studio::new().await;
    let take = studio.start().await;
    let history = HistoryStore::open_later(studio.path(), Span::Everything);
    for _ in 0..3 {
        studio.scene.done_by(SQL, BOTH, BOTH).await;
        studio.await_agreement().await;
        history.catch_up().await.unwrap();
        assert!(znodes(&history).await == znodes(&*studio.scene.store).await);
    }
    take.stop().await;
}

#[tokio::test]
async fn a_secret_is_stored_only_if_the_queue_shows_it() {
    for (secrets, expected) in [(Secrets::Masked, "[HIDDEN]"), (Secrets::Shown, "hunter2")] {
        let mut studio = Studio::new().await;
        studio.queue = studio.queue.with_secrets(secrets);
        let name = studio.scene.submit("CREATE USER u ON CLUSTER c IDENTIFIED BY 'hunter2'", BOTH).await;
        studio.record_once().await;
        let session = studio.open(Span::Everything).await.session().await.unwrap();
        let data = session.get(&studio.scene.paths.entry(&name)).await.unwrap().unwrap().data;
        assert!(String::from_utf8_lossy(&data).contains(expected));
    }
}
