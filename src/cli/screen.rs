//! The whole terminal, for a view that redraws itself.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyModifiers};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};

/// Gives the terminal back as it was when it is dropped.
pub(super) struct Screen(());

impl Screen {
    pub(super) fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self(());
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide, terminal::DisableLineWrap)?;
        Ok(screen)
    }

    pub(super) fn draw<'a>(&self, lines: impl Iterator<Item = &'a str>) -> io::Result<()> {
        let mut frame = Vec::new();
        for (line, row) in lines.zip(0..) {
            queue!(frame, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine))?;
            frame.extend(line.as_bytes());
        }
        queue!(frame, Clear(ClearType::FromCursorDown))?;
        io::stdout().write_all(&frame).and_then(|()| io::stdout().flush())
    }

    /// Waits for a key or a change of size, for `time` at most. Returns whether the user has quit.
    pub(super) fn wait(&self, time: Duration) -> io::Result<bool> {
        let event = event::poll(time)?.then(event::read).transpose()?;
        Ok(matches!(event, Some(Event::Key(key)) if match key.code {
            KeyCode::Char('c' | 'd') => key.modifiers == KeyModifiers::CONTROL,
            code => matches!(code, KeyCode::Char('q') | KeyCode::Esc),
        }))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // With the terminal gone, there is nothing to restore.
        let _ =
            execute!(io::stdout(), terminal::EnableLineWrap, cursor::Show, LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}
