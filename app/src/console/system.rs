//! The processes, and the work that waits for them.

use domain::{Channel, Time, alert::longest_wait};
use leptos::prelude::*;
use service::operator::{Process, QueueHealth, System};

use super::Console;
use crate::{
    ui::*,
    web::{Form, Reply},
};

pub async fn show(console: Console) -> Reply {
    let System { processes, queues, queued, load } =
        console.service.system(&console.operator).await?;
    console.show(("", "System"), Form::default(), || {
        let behind = load.receipts_since.map_or(0, |since| Time::now().since(since).as_secs());
        let figures = [
            ("Queued", words::count(queued.max(0))),
            ("In flight", words::count(load.in_flight)),
            ("Receipts are behind by", format!("{behind} s")),
            ("Changes to fold into totals", words::count(load.unfolded_deltas)),
        ];
        let figures = figures.map(|(name, figure)| tile(name, figure, String::new()));
        let (state, warning) = (Time::now().to_string(), warning(processes.as_deref()));
        let queues = match queues.is_empty() {
            true => view! { <p class="muted">"Nothing is due in any queue."</p> }.into_any(),
            false => table([("Queue", "text"), ("State", ""), ("Environments", "number wide"), ("Oldest due", "number")], queues.into_iter().map(queue_row)),
        };
        let columns = [("Process", "text"), ("Does", "text"), ("Under way", "number wide"), ("Started", "number")];
        let processes = processes.map(|all| table(columns, all.into_iter().map(process_row)));
        view! {
            <Heading title="System" lead="All tenants together. This page keeps itself up to date." />
            <LiveRegion id="system" state>
                {warning}
                <div class="tiles">{figures}</div>
                <h2>"Queues"</h2>{queues}
                <h2>"Processes"</h2>{processes}
            </LiveRegion>
            <islands::Live />
        }
        .into_any()
    })
}

fn warning(processes: Option<&[Process]>) -> AnyView {
    let words = match processes {
        None => "Redis cannot be reached, so nothing is being sent.".to_owned(),
        Some(all) => {
            let idle = Channel::ALL
                .iter()
                .filter(|channel| !all.iter().any(|process| process.sends.contains(channel)));
            let idle: Vec<_> = idle.map(|&channel| words::channel(channel)).collect();
            if idle.is_empty() {
                return ().into_any();
            }
            format!("No worker is running for: {}.", idle.join(", "))
        }
    };
    view! { <Notice tone=Tone::Bad>{words}</Notice> }.into_any()
}

fn queue_row(QueueHealth { queue, environments, oldest_due_at }: QueueHealth) -> [AnyView; 4] {
    let is_late = Time::now().since(oldest_due_at) > longest_wait(queue.priority);
    let (tone, state) = if is_late { (Tone::Bad, "Behind") } else { (Tone::Good, "On time") };
    [
        text(format!("{}, priority {}", words::channel(queue.channel), queue.priority)),
        view! { <Badge tone text=state /> }.into_any(),
        text(environments),
        when(oldest_due_at),
    ]
}

fn process_row(process: Process) -> [AnyView; 4] {
    let jobs = process
        .serves
        .then_some("API")
        .into_iter()
        .chain(process.sends.iter().map(|&channel| words::channel(channel)));
    [
        two_lines(
            text(&process.host),
            format!("Process {}, version {}", process.pid, process.version),
        ),
        text(jobs.collect::<Vec<_>>().join(", ")),
        text(process.unfinished),
        when(process.started_at),
    ]
}
