//! Masks the texts of an SQLite file. One of Nsight Systems holds the whole environment.

use std::borrow::Cow;
use std::path::Path;

use rusqlite::Connection;

use crate::secrets;

pub(crate) const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Changes the file, and leaves none of the old texts in its free pages.
pub(super) fn mask_database(path: &Path) -> rusqlite::Result<()> {
    let database = Connection::open(path)?;
    database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    let sql = "SELECT tables.name, own.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS own \
               WHERE tables.type = 'table' AND own.type NOT IN ('INTEGER', 'REAL')";
    let columns: Vec<(String, String)> = database
        .prepare(sql)?
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    let mask_all = || {
        let counts = columns.iter().map(|(table, column)| mask_column(&database, table, column));
        counts.sum::<rusqlite::Result<usize>>()
    };
    // A value that one cell shows to be secret may stand alone in an earlier one.
    if mask_all()? > 0 {
        mask_all()?;
        database.execute_batch("VACUUM")?;
    }
    Ok(())
}

/// Returns how many cells had a secret.
fn mask_column(database: &Connection, table: &str, column: &str) -> rusqlite::Result<usize> {
    let [table, column] = [table, column].map(identifier);
    let mut select = database
        .prepare(&format!("SELECT rowid, {column} FROM {table} WHERE typeof({column}) = 'text'"))?;
    let mut rows = select.query([])?;
    let mut masked: Vec<(i64, String)> = Vec::new();
    while let Some(row) = rows.next()? {
        let text = String::from_utf8_lossy(row.get_ref(1)?.as_bytes()?);
        if let Cow::Owned(safe) = secrets::known().mask(&text)
            && safe != text
        {
            masked.push((row.get(0)?, safe));
        }
    }
    let mut update =
        database.prepare(&format!("UPDATE {table} SET {column} = ?2 WHERE rowid = ?1"))?;
    for (row, text) in &masked {
        update.execute((row, text))?;
    }
    Ok(masked.len())
}
