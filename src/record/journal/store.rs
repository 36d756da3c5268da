//! The database of one process: its open spans, and the ended ones that have yet to be delivered.

use std::io::{self, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use opentelemetry::SpanId;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use prost::Message;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params};

use super::files::{self, Claim, Condition};
use crate::OpenWork;
use crate::model::names::attr;
use crate::record::export::builder::RECEIVER;

pub(super) const VERSION: u32 = 2;

/// Times are Unix nanoseconds, and a request is an `ExportTraceServiceRequest` in protobuf.
/// Version 1 lacks the table `owner`.
const SCHEMA: &str = "
    CREATE TABLE owner (service TEXT NOT NULL, place TEXT NOT NULL);
    CREATE TABLE alive (at INTEGER NOT NULL);
    INSERT INTO alive VALUES (0);
    CREATE TABLE open (
        span_id BLOB NOT NULL UNIQUE,
        -- Whether it ends when the process did, rather than at the time in its request.
        ends_with_process INTEGER NOT NULL,
        is_current INTEGER NOT NULL,
        opened INTEGER NOT NULL, heard INTEGER NOT NULL,
        run_id TEXT, tool TEXT, phase TEXT, model TEXT, progress TEXT,
        request BLOB NOT NULL
    );
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        first_serial INTEGER NOT NULL, spans INTEGER NOT NULL,
        gzipped_request BLOB NOT NULL
    );";

/// Recovered spans in one row of the outbox.
const SPANS_PER_ROW: usize = 256;

#[derive(Debug, thiserror::Error)]
pub(crate) enum JournalError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error("it has version {0}, and this phasetrace reads up to {VERSION}: use a newer one")]
    Newer(u32),
    #[error("it is damaged")]
    Damaged,
    #[error("it is empty or missing, but its `-wal` file is not, so both are left as they are")]
    OnlyLog,
}

/// Whose spans a journal holds, and where they were to go.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Owner {
    pub(super) service: String,
    pub(super) place: String,
}

impl JournalError {
    /// Whether trying again cannot help.
    pub(super) fn is_damage(&self) -> bool {
        match self {
            Self::Database(error) => error.sqlite_error_code().is_none_or(|code| {
                matches!(
                    code,
                    ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown
                )
            }),
            other => matches!(other, Self::Damaged),
        }
    }
}

pub(super) type Result<T> = std::result::Result<T, JournalError>;

pub(super) struct OpenRow {
    pub(super) span_id: SpanId,
    pub(super) ends_with_process: bool,
    pub(super) is_current: bool,
    pub(super) opened: i64,
    pub(super) heard: i64,
    pub(super) work: OpenWork,
    pub(super) request: bytes::Bytes,
}

pub(super) struct OutboxRow {
    pub(super) id: i64,
    pub(super) first_serial: u64,
    pub(super) spans: u64,
    pub(super) gzipped: Vec<u8>,
}

impl OutboxRow {
    pub(super) fn new(first_serial: u64, spans: u64, request: &[u8]) -> io::Result<Self> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(request)?;
        Ok(Self { id: 0, first_serial, spans, gzipped: gzip.finish()? })
    }

    pub(super) fn request(&self) -> Result<bytes::Bytes> {
        let mut request = Vec::new();
        GzDecoder::new(&*self.gzipped).read_to_end(&mut request).or(Err(JournalError::Damaged))?;
        Ok(request.into_boxed_slice().into())
    }
}

/// What one transaction changes, so that no crash can fall between a span's two forms.
#[derive(Default)]
pub(super) struct Changes {
    pub(super) alive: i64,
    /// Whether `opened` takes the place of all open spans.
    pub(super) is_all: bool,
    pub(super) opened: Vec<OpenRow>,
    pub(super) ended: Vec<SpanId>,
    pub(super) outbox: Vec<OutboxRow>,
}

pub(super) struct Store(Connection);

impl Store {
    pub(super) fn create(claim: &Claim, owner: &Owner) -> Result<Self> {
        let database = Connection::open(&claim.path)?;
        // All before there is a log, so that the version is in the file's header. The mode comes first,
        // or SQLite would make a rollback file that a kill leaves behind.
        database.execute_batch(&format!(
            "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL;
            BEGIN; {SCHEMA} PRAGMA user_version = {VERSION};"
        ))?;
        database.execute("INSERT INTO owner VALUES (?, ?)", [&owner.service, &owner.place])?;
        database.execute_batch("COMMIT; PRAGMA journal_mode = WAL;")?;
        claim.set(Condition::Sound)?;
        Self::tuned(database)
    }

    /// `None` if it holds nothing, because its process was making or removing it.
    pub(super) fn open(path: &Path, flags: OpenFlags) -> Result<Option<Self>> {
        if files::condition(path) == Condition::Disposable {
            return Ok(None);
        }
        if files::is_blank(path) {
            // SQLite would delete the log.
            return if files::has_log(path) { Err(JournalError::OnlyLog) } else { Ok(None) };
        }
        match files::version(path)? {
            None | Some(0) => Err(JournalError::Damaged),
            Some(1..=VERSION) => Self::tuned(Connection::open_with_flags(path, flags)?).map(Some),
            Some(newer) => Err(JournalError::Newer(newer)),
        }
    }

    /// Version 1 does not say, so its spans name the service, and they are taken to be for a receiver.
    pub(super) fn owner(&self) -> Result<Owner> {
        if self.0.table_exists(None, "owner")? {
            let owner =
                |row: &rusqlite::Row<'_>| Ok(Owner { service: row.get(0)?, place: row.get(1)? });
            return Ok(self.0.query_row("SELECT * FROM owner", [], owner)?);
        }
        let request: Option<Vec<u8>> = match self.after(0)? {
            Some(row) => row.request().ok().map(Into::into),
            None => {
                self.0.query_row("SELECT request FROM open", [], |row| row.get(0)).optional()?
            }
        };
        let service = request.and_then(|request| service_of(&request)).unwrap_or_default();
        Ok(Owner { service, place: RECEIVER.into() })
    }

    fn tuned(database: Connection) -> Result<Self> {
        // A commit then outlasts the process, though the last ones may not outlast the machine.
        database
            .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000")?;
        Ok(Self(database))
    }

    pub(super) fn database(&self) -> &Connection {
        &self.0
    }

    pub(super) fn write(&mut self, changes: &Changes) -> Result<()> {
        let change = self.0.transaction()?;
        change.prepare_cached("UPDATE alive SET at = ?")?.execute([changes.alive])?;
        if changes.is_all {
            change.execute("DELETE FROM open", [])?;
        }
        for row in &changes.opened {
            let OpenWork { run_id, tool, phase, model, progress, .. } = &row.work;
            change
                .prepare_cached("REPLACE INTO open VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
                .execute(params![
                    row.span_id.to_bytes(),
                    row.ends_with_process,
                    row.is_current,
                    row.opened,
                    row.heard,
                    run_id,
                    tool,
                    phase,
                    model,
                    progress,
                    &*row.request,
                ])?;
        }
        for id in &changes.ended {
            change
                .prepare_cached("DELETE FROM open WHERE span_id = ?")?
                .execute([id.to_bytes()])?;
        }
        changes.outbox.iter().try_for_each(|row| add_to_outbox(&change, row))?;
        Ok(change.commit()?)
    }

    /// Moves the open spans of a process that has died to the outbox, so that they are the same
    /// however often they are sent. Returns how many spans are there, and how many were lost.
    pub(super) fn end_open(&mut self, is_stale: bool) -> Result<(u64, u64)> {
        let change = self.0.transaction()?;
        let alive: i64 = change.query_row("SELECT at FROM alive", [], |row| row.get(0))?;
        let mut select =
            change.prepare("SELECT request, ends_with_process FROM open WHERE NOT ?")?;
        let mut rows = select.query_map([is_stale], |row| {
            let end = if row.get(1)? { alive as u64 } else { 0 };
            Ok(ended_at(&row.get::<_, Vec<u8>>(0)?, end))
        })?;
        let mut lost = 0;
        while let spans @ [_, ..] =
            &rows.by_ref().take(SPANS_PER_ROW).collect::<rusqlite::Result<Vec<_>>>()?[..]
        {
            let sound: Vec<_> = spans.iter().flatten().map(Vec::as_slice).collect();
            lost += (spans.len() - sound.len()) as u64;
            add_to_outbox(&change, &OutboxRow::new(0, sound.len() as u64, &sound.concat())?)?;
        }
        drop(rows);
        drop(select);
        let removed = change.execute("DELETE FROM open", [])? as u64;
        change.execute("DELETE FROM outbox WHERE spans = 0", [])?;
        let spans: i64 =
            change.query_row("SELECT coalesce(sum(spans), 0) FROM outbox", [], |row| row.get(0))?;
        change.commit()?;
        Ok((
            spans.try_into().or(Err(JournalError::Damaged))?,
            if is_stale { removed } else { lost },
        ))
    }

    /// The first row of the outbox after the one with this id.
    pub(super) fn after(&self, id: i64) -> Result<Option<OutboxRow>> {
        let mut select =
            self.0.prepare_cached("SELECT * FROM outbox WHERE id > ? ORDER BY id LIMIT 1")?;
        let row = select.query_row([id], |row| {
            let [first_serial, spans] =
                [row.get::<_, i64>(1)?, row.get(2)?].map(|number| number as u64);
            Ok(OutboxRow { id: row.get(0)?, first_serial, spans, gzipped: row.get(3)? })
        });
        Ok(row.optional()?)
    }

    pub(super) fn forget(&mut self, ids: &[i64]) -> Result<()> {
        let change = self.0.transaction()?;
        for id in ids {
            change.prepare_cached("DELETE FROM outbox WHERE id = ?")?.execute([id])?;
        }
        change.prepare_cached("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.count();
        Ok(change.commit()?)
    }

    pub(super) fn bytes(&self) -> Result<u64> {
        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        Ok(self.0.prepare_cached(size)?.query_row([], |row| row.get::<_, i64>(0))? as u64)
    }

    pub(super) fn is_empty(&self) -> Result<bool> {
        let is_empty =
            "SELECT NOT EXISTS (SELECT 1 FROM open) AND NOT EXISTS (SELECT 1 FROM outbox)";
        Ok(self.0.query_row(is_empty, [], |row| row.get(0))?)
    }
}

fn add_to_outbox(database: &Connection, row: &OutboxRow) -> Result<()> {
    let mut insert = database.prepare_cached("INSERT INTO outbox VALUES (NULL, ?, ?, ?)")?;
    insert.execute(params![row.first_serial as i64, row.spans as i64, row.gzipped])?;
    Ok(())
}

/// The request of one span, which ends no earlier than `end`. `None` if it is damaged.
fn ended_at(request: &[u8], end: u64) -> Option<Vec<u8>> {
    let mut request = ExportTraceServiceRequest::decode(request).ok()?;
    let span = request.resource_spans.first_mut()?.scope_spans.first_mut()?.spans.first_mut()?;
    span.end_time_unix_nano = span.end_time_unix_nano.max(end);
    Some(request.encode_to_vec())
}

fn service_of(request: &[u8]) -> Option<String> {
    let resource =
        ExportTraceServiceRequest::decode(request).ok()?.resource_spans.pop()?.resource?;
    match resource.attributes.into_iter().find(|it| it.key == attr::SERVICE)?.value?.value? {
        Value::StringValue(name) => Some(name),
        _ => None,
    }
}
