//! What stands between two operators. It stops an abandoned query, keeps batches small, and holds the memory that the next
//! operator will use without counting it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::{Budget, Hold, sizes};

/// A batch that is larger is passed on in pieces.
const MAX_PIECE_BYTES: usize = 4 << 20;
/// So is one of which the next operator would make more than this.
const MAX_PIECE_GROWTH_BYTES: usize = 32 << 20;
/// The most pairs of rows that a join may try for one piece. It cannot be stopped among them.
const MAX_PAIRS: usize = 20_000_000;
/// For what a table reads ahead, so that one query cannot read any number of tables at once.
const SCAN_BYTES: usize = 8 << 20;

/// The operator that takes the batches.
#[derive(Clone, Debug)]
pub(super) enum Consumer {
    /// It makes no more of a batch than its size, or counts that itself.
    Plain,
    /// It can copy each row so many times, and add so many bytes, before it counts them. At its end it can add
    /// `final_bytes_per_row` for every row that it has seen.
    Aggregate { copies: usize, bytes_per_row: usize, final_bytes_per_row: usize },
    /// It can repeat any one row through a whole batch. For all the rows of this side, it works out keys of this size.
    JoinLeft { key_bytes: usize, left_rows: Arc<AtomicUsize> },
    /// It can repeat any one row too, and can try each with every row of the left side, which it has read before.
    JoinRight { left_rows: Arc<AtomicUsize> },
    /// It counts its own memory. But when that runs out, it sorts all that it has before it fails, and cannot be stopped.
    Sort,
    /// It repeats each row for each item of these columns.
    Unnest { list_columns: Vec<usize>, is_recursive: bool },
    /// It may keep this many copies of every row, and add so many bytes to each.
    Window { copies: usize, bytes_per_row: usize },
}

#[derive(Clone, Debug)]
pub(super) struct CheckpointExec {
    input: Arc<dyn ExecutionPlan>,
    consumer: Consumer,
    /// Whether it runs the input's partitions one after the other, as one.
    chains_partitions: bool,
    properties: Arc<PlanProperties>,
    budget: Budget,
    /// A join or a window does its work once this input has ended, so this lasts as long as the plan.
    for_consumer: Arc<Mutex<Hold>>,
}

impl CheckpointExec {
    pub(super) fn new(input: Arc<dyn ExecutionPlan>, consumer: Consumer, budget: &Budget) -> Self {
        let properties = Arc::clone(input.properties());
        let for_consumer = Arc::new(Mutex::new(budget.empty_hold()));
        Self { input, consumer, chains_partitions: false, properties, budget: budget.clone(), for_consumer }
    }

    /// DataFusion would run the parts of a union all at once, and on the threads that serve the network.
    pub(super) fn chaining_partitions(mut self) -> Self {
        if self.input.output_partitioning().partition_count() > 1 {
            self.properties = Arc::clone(CoalescePartitionsExec::new(Arc::clone(&self.input)).properties());
            self.chains_partitions = true;
        }
        self
    }

    fn pass_on(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let flow = Flow {
            max_rows: context.session_config().batch_size(),
            input: self.input.execute(partition, context)?,
            is_scan: self.input.children().is_empty(),
            consumer: self.consumer.clone(),
            batch: RecordBatch::new_empty(self.input.schema()),
            next_row: 0,
            widest_row: 0,
            for_batch: self.budget.empty_hold(),
            for_piece: self.budget.empty_hold(),
            for_consumer: Arc::clone(&self.for_consumer),
        };
        let pieces =
            stream::try_unfold(flow, |mut flow| async move { Ok(flow.next().await?.map(|piece| (piece, flow))) });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.input.schema(), pieces)))
    }
}

/// One partition on its way through a checkpoint.
struct Flow {
    input: SendableRecordBatchStream,
    is_scan: bool,
    consumer: Consumer,
    max_rows: usize,
    /// The batch that is being passed on, and how far that has got.
    batch: RecordBatch,
    next_row: usize,
    widest_row: usize,
    for_batch: Hold,
    for_piece: Hold,
    for_consumer: Arc<Mutex<Hold>>,
}

impl Flow {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.next_row == self.batch.num_rows() {
            let for_scan = if self.is_scan { SCAN_BYTES } else { 0 };
            self.batch = RecordBatch::new_empty(self.batch.schema());
            self.next_row = 0;
            self.for_batch.resize(for_scan)?;
            let Some(batch) = self.input.try_next().await? else {
                self.for_batch.resize(0)?;
                return Ok(None);
            };
            self.for_batch.resize(sizes::of_batch(&batch).max(for_scan))?;
            self.batch = batch;
        }
        let mut rows = self.next_row..self.batch.num_rows().min(self.next_row + self.rows_in_a_piece());
        while rows.len() > 1 && (self.bytes(&rows) > MAX_PIECE_BYTES || self.growth(&rows) > MAX_PIECE_GROWTH_BYTES) {
            rows.end = rows.start + rows.len() / 2;
        }
        self.next_row = rows.end;
        let piece = self.piece(&rows)?;
        self.hold_for_consumer(&piece, &rows)?;
        Ok(Some(piece))
    }

    fn rows_in_a_piece(&self) -> usize {
        let Consumer::JoinRight { left_rows } = &self.consumer else { return self.max_rows };
        (MAX_PAIRS / left_rows.load(Ordering::Relaxed).max(1)).clamp(1, self.max_rows)
    }

    fn bytes(&self, rows: &Range<usize>) -> usize {
        sizes::of_columns(self.batch.columns(), rows.clone())
    }

    /// What the consumer makes of these rows at once.
    fn growth(&self, rows: &Range<usize>) -> usize {
        match &self.consumer {
            Consumer::Aggregate { copies, bytes_per_row, .. } => {
                self.bytes(rows).saturating_mul(*copies).saturating_add(rows.len() * bytes_per_row)
            }
            Consumer::Unnest { list_columns, is_recursive } => {
                let lists: Vec<ArrayRef> = list_columns.iter().map(|at| Arc::clone(self.batch.column(*at))).collect();
                let of_row = |row: usize| {
                    let of_lists = sizes::of_columns(&lists, row..row + 1);
                    let longest = lists.iter().map(|list| sizes::item_count(list, row)).max().unwrap_or(1);
                    let copies = if *is_recursive { of_lists / sizes::VALUE_BYTES } else { longest };
                    let others = self.bytes(&(row..row + 1)).saturating_sub(of_lists);
                    copies.saturating_mul(others + 2 * sizes::VALUE_BYTES * lists.len()).saturating_add(of_lists)
                };
                rows.clone().map(of_row).fold(0, usize::saturating_add)
            }
            Consumer::Plain
            | Consumer::Sort
            | Consumer::JoinLeft { .. }
            | Consumer::JoinRight { .. }
            | Consumer::Window { .. } => 0,
        }
    }

    /// An operator that keeps a slice is charged for all the buffers behind it, so a small part of those is copied out.
    fn piece(&self, rows: &Range<usize>) -> Result<RecordBatch> {
        let is_whole = rows.len() == self.batch.num_rows();
        let has_large_buffers = self.batch.get_array_memory_size() > 2 * self.bytes(rows) + (64 << 10);
        if has_large_buffers && self.batch.num_columns() > 0 {
            let indexes = UInt64Array::from_iter_values(rows.start as u64..rows.end as u64);
            Ok(take_record_batch(&self.batch, &indexes)?)
        } else if is_whole {
            Ok(self.batch.clone())
        } else {
            Ok(self.batch.slice(rows.start, rows.len()))
        }
    }

    fn hold_for_consumer(&mut self, piece: &RecordBatch, rows: &Range<usize>) -> Result<()> {
        let more_bytes = match &self.consumer {
            Consumer::JoinLeft { key_bytes, left_rows } => {
                left_rows.fetch_add(rows.len(), Ordering::Relaxed);
                rows.len() * key_bytes + self.more_for_repeating(piece)
            }
            Consumer::JoinRight { .. } => self.more_for_repeating(piece),
            Consumer::Window { copies, bytes_per_row } => self.bytes(rows) * copies + rows.len() * bytes_per_row,
            Consumer::Aggregate { final_bytes_per_row, .. } => rows.len() * final_bytes_per_row,
            Consumer::Sort => {
                // It will ask the pool for the piece, and for a sorted copy.
                self.for_piece.budget.check_pool_has(2 * piece.get_array_memory_size())?;
                0
            }
            Consumer::Plain | Consumer::Unnest { .. } => 0,
        };
        self.for_consumer.lock().grow(more_bytes)?;
        self.for_piece.resize(self.growth(rows))
    }

    /// What a join needs beyond what it has, if `piece` has the widest row so far.
    fn more_for_repeating(&mut self, piece: &RecordBatch) -> usize {
        let wider_by = sizes::of_widest_row(piece.columns()).saturating_sub(self.widest_row);
        self.widest_row += wider_by;
        // One batch is being made, and one waits to be given out.
        wider_by * 2 * self.max_rows
    }
}

impl DisplayAs for CheckpointExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for CheckpointExec {
    fn name(&self) -> &str {
        "CheckpointExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: children.swap_remove(0), ..Self::clone(&self) }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        if !self.chains_partitions {
            return self.pass_on(partition, context);
        }
        let checkpoint = self.clone();
        let partitions = stream::iter(0..self.input.output_partitioning().partition_count());
        let batches =
            partitions.map(move |partition| checkpoint.pass_on(partition, Arc::clone(&context))).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
