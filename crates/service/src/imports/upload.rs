//! From a stream of bytes to a table, with limits on what uploads may hold at once.

use std::{collections::HashMap, pin::pin, time::Duration};

use domain::{Invalid, TenantId, input::MEGABYTE};
use futures::{Stream, StreamExt};
use imports::{MOST_BYTES, Table, Upload, too_large};
use parking_lot::Mutex;
use tokio::{
    fs::File,
    io::{AsyncWriteExt, BufWriter},
    sync::Semaphore,
    task::block_in_place,
    time::timeout,
};

use crate::{Error, Result};

const UPLOADS_A_TENANT: usize = 3;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// Larger files are read one at a time, because a workbook's text is held in memory.
const SMALL: u64 = 16 * MEGABYTE as u64;
static LARGE: Semaphore = Semaphore::const_new(1);

/// How many each tenant has under way in this process.
#[derive(Default)]
pub struct Uploads(Mutex<HashMap<TenantId, usize>>);

pub struct Turn<'a>(&'a Uploads, TenantId);

impl Uploads {
    pub fn start(&self, tenant: TenantId) -> Result<Turn<'_>> {
        let mut counts = self.0.lock();
        let count = counts.entry(tenant).or_default();
        if *count == UPLOADS_A_TENANT {
            return Err(busy("Three files are being uploaded. Wait for one of them."));
        }
        *count += 1;
        Ok(Turn(self, tenant))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.0.lock().entry(self.1).and_modify(|count| *count -= 1);
    }
}

pub fn busy(detail: &str) -> Error {
    Error::OverLimit {
        code: "too_many_imports",
        detail: detail.to_owned(),
        retry_after: Duration::from_secs(10),
    }
}

pub async fn read<E>(bytes: impl Stream<Item = Result<impl AsRef<[u8]>, E>>) -> Result<Table> {
    let file = File::from_std(tempfile::tempfile()?);
    let (mut file, mut bytes, mut size) =
        (BufWriter::with_capacity(MEGABYTE, file), pin!(bytes), 0);
    let broke_off = || Invalid::new("file", "The upload broke off. Send it again.");
    while let Some(piece) =
        timeout(LONGEST_SILENCE, bytes.next()).await.map_err(|_| broke_off())?.map(Result::ok)
    {
        let piece = piece.ok_or_else(broke_off)?;
        size += piece.as_ref().len() as u64;
        if size > MOST_BYTES {
            return Err(too_large().into());
        }
        file.write_all(piece.as_ref()).await?;
    }
    file.flush().await?;
    let file = file.into_inner().into_std().await;
    let upload = block_in_place(|| Upload::open(file))?;
    let _turn = if upload.unpacked_bytes > SMALL { LARGE.acquire().await.ok() } else { None };
    Ok(block_in_place(|| upload.read())?)
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        imports::Error::from(error).into()
    }
}

impl From<imports::Error> for Error {
    fn from(error: imports::Error) -> Self {
        match error {
            imports::Error::Invalid(invalid) => invalid.into(),
            imports::Error::Io(_) => Self::Unavailable(error.to_string().into()),
        }
    }
}
