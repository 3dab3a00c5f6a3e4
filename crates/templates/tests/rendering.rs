//! From a draft to a message.

use std::sync::Arc;

use domain::{
    Channel, Message,
    content::EmailContent,
    recipient::Profile,
    template::{Draft, Snippet, SnippetKind},
};
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use tidings_templates::{Context, Data, build, default_layout, starters};

async fn render_for(
    mut draft: Draft,
    profile: &Profile,
    data: &str,
) -> Result<EmailContent, String> {
    let partial = |(key, source): (&str, &str)| Snippet {
        kind: SnippetKind::Partial,
        key: key.into(),
        version: 1,
        source: source.into(),
    };
    let partials = [("sign", "**{{ who }}**"), ("loop", "{% include 'loop' %}")].map(partial);
    draft.normalise().map_err(|invalid| invalid.to_string())?;
    let built = build(draft, [&partials[..], &[default_layout()]].concat()).await;
    let template = Arc::new(built.map_err(|invalid| invalid.to_string())?.1);
    let given = r##"{"who": "all", "branding": {"name": "Shop", "colour": "#0b7a6b", "text_colour": "#ffffff"}}"##;
    let data = serde_json::from_str::<Value>(data).unwrap().to_string();
    let context = Context::new(
        Some("u1"),
        profile,
        &TimeZone::UTC,
        [""; 2],
        vec![Data::new(given.into()), Data::new(data)],
    );
    match template.render(Channel::Email, context).await.map_err(|error| error.to_string())? {
        Message::Email(email) => Ok(email),
        other => panic!("{other:?}"),
    }
}

fn draft(mut email: Value) -> Draft {
    email["subject"] = json!("For {{ who }}");
    serde_json::from_value(json!({"category": "news", "content": {"email": email}})).unwrap()
}

async fn email(parts: Value, data: Value) -> Result<EmailContent, String> {
    render_for(draft(parts), &Profile::default(), &data.to_string()).await
}

async fn render(html: &str, data: &str) -> Result<EmailContent, String> {
    render_for(draft(json!({"html": html, "text": "Text"})), &Profile::default(), data).await
}

#[tokio::test]
async fn data_in_markdown_is_neither_markup_nor_markdown_and_is_escaped_once() {
    let markdown = "Hi {% include 'sign' %}, {{ note }}\n\n[Go](https://shop.test/?q={{ note }}&a=b \"button\")";
    let mail = email(json!({"markdown": markdown}), json!({"note": "*a* & <b>"})).await.unwrap();
    let html = mail.html.unwrap();
    assert!(html.contains("Hi <strong>all</strong>, *a* &amp; &lt;b&gt;</p>"), "{html}");
    assert!(
        html.contains("href=\"https://shop.test/?q=%2Aa%2A%20%26%20%3Cb%3E&amp;a=b\""),
        "{html}"
    );
    assert!(
        html.contains("background: #0b7a6b")
            && html.contains("@media")
            && !html.contains(".content p"),
        "{html}"
    );
    assert_eq!(
        mail.text.unwrap(),
        "Hi all, *a* & <b>\n\nGo (https://shop.test/?q=%2Aa%2A%20%26%20%3Cb%3E&a=b)"
    );
}

#[tokio::test]
async fn loops_repeat_rows_and_items_in_every_format() {
    let (open, close) = ("{% for x in xs %}", "{% endfor %}");
    for (format, source, element, text) in [
        (
            "markdown",
            format!("| A | B |\n|-|-|\n{open}\n| {{{{ x }}}} | b |\n{close}"),
            "<tr",
            "A B\n1 b\n2 b",
        ),
        (
            "markdown",
            format!("{open}\n1. {{{{ x }}}}\n{close}\n1. Last"),
            "<li",
            "- 1\n- 2\n- Last",
        ),
        (
            "html",
            format!(
                "<style>td {{ color: red }}</style><table><tr><th>A</th></tr>{open}<tr><td {{% if x > 1 %}}id='n'{{% endif %}}>{{{{ x }}}}</td></tr>{close}</table>"
            ),
            "<tr",
            "A\n1\n2",
        ),
        (
            "mjml",
            format!(
                "<mjml><mj-body><mj-section><mj-column><mj-text>A</mj-text>{open}<mj-text>{{{{ x }}}}</mj-text>{close}</mj-column></mj-section></mj-body></mjml>"
            ),
            "<div style=\"font-family",
            "A\n1\n2",
        ),
    ] {
        let mail =
            email(json!({format: source, "layout": "none"}), json!({"xs": [1, 2]})).await.unwrap();
        let html = mail.html.unwrap();
        assert_eq!((html.matches(element).count(), mail.text.unwrap().trim()), (3, text), "{html}");
        assert!(
            !html.contains("tdg")
                && html.matches("id=\"n\"").count() == usize::from(format == "html"),
            "{html}"
        );
    }
}

#[tokio::test]
async fn html_without_css_keeps_every_byte_and_placeholders_leave_other_braces() {
    let html = "<TABLE a=b><tr>{% raw %}{{ x }}{% endraw %} 1 < 2 <!-- é --><br/>";
    assert_eq!(
        render(html, "{}").await.unwrap().html.unwrap(),
        "<TABLE a=b><tr>{{ x }} 1 < 2 <!-- é --><br/>"
    );
    let mut old = draft(json!({"text": "{otp} {a.b} {% x %} {#y} {\"k\": 1}"}));
    (old.syntax, old.content.email.as_mut().unwrap().subject) =
        ("placeholders".parse().unwrap(), "{who}".into());
    let mail =
        render_for(old, &Profile::default(), r#"{"otp": "{who}", "a": {"b": 2}}"#).await.unwrap();
    assert_eq!((&*mail.subject, &*mail.text.unwrap()), ("all", "{who} 2 {% x %} {#y} {\"k\": 1}"));
}

#[tokio::test]
async fn a_link_whose_entities_spell_a_mask_still_builds() {
    email(json!({"markdown": "[a](&#116;dg99gdt)", "layout": "none"}), json!({})).await.unwrap();
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_place() {
    for (parts, expected) in [
        (json!({"markdown": "# Hi\n\n  {{ a b }}"}), "content.email.markdown: Line 3, column 8: "),
        (json!({"markdown": "{{\u{a0}a }}"}), "column 3: replace this no-break"),
        (json!({"markdown": "{{ a | mony }}"}), "no filter called mony"),
        (json!({"markdown": "a\n{% include 'gone' %}"}), "Line 2, column 1: there is no partial"),
        (json!({"markdown": "{% include 'loop' %}"}), "five deep"),
        (json!({"markdown": "{% include who %}"}), "share text with"),
        (json!({"markdown": "a", "layout": "gone"}), "content.email.layout: "),
        (json!({"html": "<a href={{ url }}>"}), "not in quotes"),
        (
            json!({"html": "<style>{% if a %}p { color: red }{% endif %}</style><p>"}),
            "cannot stay in its place",
        ),
        (json!({"html": format!("<style>a{{}}</style>{}", "<div>".repeat(30_000))}), "200 deep"),
        (
            json!({"html": format!("<style>*{{a:{}}}</style>{}", "b".repeat(99_000), "<p>".repeat(9000))}),
            "too much CSS",
        ),
        (
            json!({"mjml": "<mjml>\n<mj-head><mj-nothing/></mj-head></mjml>"}),
            "content.email.mjml: Line 2, column 1",
        ),
        (json!({"text": "{{ unsubscribe_url }}", "cc": "a@example.test"}), "Mail with copies"),
        (json!({"text": "a", "from": "nobody"}), "content.email.from: "),
        (json!({"html": "<a href='{{ url }}'>a</a>"}), "this kind of link is not allowed"),
    ] {
        let error = email(parts, json!({"url": " Java\nscript:go()"})).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_whole_link_is_guarded_in_any_branch_and_under_any_name() {
    for link in [
        "{{ unsafe_url }}",
        "{% if gone %}/a{% else %}{{ url }}{% endif %}",
        "{% if gone %}/a?b=c{% elif url %}{{ url }}{% endif %}",
    ] {
        let data = r#"{"url": "javascript:go()", "unsafe_url": "javascript:go()"}"#;
        let error = render(&format!("<a href='{link}'>a</a>"), data).await.unwrap_err();
        assert!(error.contains("this kind of link is not allowed"), "{link}: {error}");
    }
}

#[tokio::test]
async fn a_link_of_several_pieces_is_guarded_as_a_whole() {
    let data =
        json!({"empty": "", "url": "javascript:go()", "java": "java", "rest": "script:go()"});
    for link in [
        "{{ empty }}{{ url }}",
        "{% if empty %}https://shop.test/{% endif %}{{ url }}",
        "{{ java }}{{ rest }}",
        "{{ java }}script:go()",
        "java{{ rest }}",
    ] {
        let error = render(&format!("<a id='a' href='{link}'>a</a>"), &data.to_string()).await;
        assert!(error.unwrap_err().contains("this kind of link is not allowed"), "{link}");
    }
}

#[tokio::test]
async fn a_harmless_link_of_several_pieces_is_left_as_it_is() {
    let (link, data) =
        ("{{ scheme }}://shop.test/?q={{ q }}", json!({"scheme": "app", "q": "a b"}));
    let button = format!("<mj-button href=\"{link}\">Go</mj-button>");
    let section = format!(
        "<mj-section background-url=\"{link}\"><mj-column>{button}</mj-column></mj-section>"
    );
    for parts in [
        json!({"markdown": format!("[Go]({link})")}),
        json!({"mjml": format!("<mjml><mj-body>{section}</mj-body></mjml>")}),
    ] {
        let mail = email(parts, data.clone()).await.unwrap();
        assert!(mail.html.unwrap().contains("href=\"app://shop.test/?q=a%20b\""));
        assert!(mail.text.unwrap().contains("(app://shop.test/?q=a%20b)"));
    }
}

#[tokio::test]
async fn dates_numbers_money_and_plurals_follow_the_language_of_the_content() {
    let text = "{{ at | datetime('long') }}; {{ day | date('short') }}; {{ 1234.5 | number }}; \
                {{ '1234.005' | money('EUR') }}; {{ 22 | plural('# a', '# b', few='# c') }}";
    let mut translated = draft(json!({"text": text}));
    translated.locales =
        ["de", "pl"].map(|tag| (tag.to_owned(), translated.content.clone())).into();
    for (locale, expected) in [
        ("ja", "March 28, 2027 at 3:30 AM; 1/31/27; 1,234.5; €1,234.01; 22 b"),
        ("en-GB", "28 March 2027 at 03:30; 31/01/2027; 1,234.5; €1,234.01; 22 b"),
        ("de-DE", "28. März 2027 um 03:30; 31.01.27; 1.234,5; 1.234,01 €; 22 b"),
        ("pl", "28 marca 2027 03:30; 31.01.2027; 1234,5; 1234,01 €; 22 c"),
    ] {
        let profile = Profile {
            locale: Some(locale.into()),
            time_zone: Some("Europe/Paris".into()),
            ..Profile::default()
        };
        let mail = render_for(
            translated.clone(),
            &profile,
            r#"{"at": "2027-03-28T01:30:00Z", "day": "2027-01-31"}"#,
        )
        .await;
        assert_eq!(mail.unwrap().text.unwrap(), expected);
    }
}

#[tokio::test]
async fn each_starter_renders_its_sample() {
    for (key, starter) in starters() {
        let sample = json!(starter.sample).to_string();
        let mail = render_for(starter, &Profile::default(), &sample).await.unwrap();
        assert!(
            mail.html.unwrap().contains("display:none") && !mail.text.unwrap().contains(['<', '{']),
            "{key}"
        );
    }
}

#[tokio::test]
async fn data_is_escaped_in_html_alone_and_never_evaluated() {
    let email = render("<b>{{ who }}</b>", r#"{"who": "<i>{{ 1 + 1 }}"}"#).await.unwrap();
    assert_eq!(email.subject, "For <i>{{ 1 + 1 }}");
    assert_eq!(email.html.unwrap(), "<b>&lt;i&gt;{{ 1 + 1 }}</b>");
}

#[tokio::test]
async fn a_missing_or_null_value_is_named() {
    for data in ["{}", r#"{"order": null}"#] {
        let error = render("Order\n {{ order }}", data).await.unwrap_err();
        assert_eq!(error, "In email.html: `order` has no value.");
    }
    let email = render("{{ recipient.name | default('there') }} {{ recipient.id }}", "{}").await;
    assert_eq!(email.unwrap().html.unwrap(), "there u1");
}

#[tokio::test]
async fn a_long_loop_gets_the_full_budget() {
    let email = render("{% for n in range(5000) %}{{ n % 2 }}{% endfor %}", "{}").await;
    assert_eq!(email.unwrap().html.unwrap().len(), 5000);
}

#[tokio::test]
async fn metering_changes_no_result_and_no_position() {
    let data = r#"{"n": 2, "xs": [3, 1], "m": {"k": "v"}}"#;
    for (source, expected) in [
        ("{{ 1 + n * 3 - 2 }} {{ (n + 1) * -n }} {{ n * 2 ** 3 }}", "5 -6 16"),
        ("{{ [n, 5][1] }} {{ {'a': [n]}['a'] | first + 1 }}", "5 3"),
        ("{% for k, v in m | items %}{{ k ~ v }}{% endfor %}", "kv"),
        ("{% set a, b = xs | sort %}{{ a }}{{ b }}{{ n in (1, 2) and 'y' }}", "13y"),
        ("{% filter upper %}{{ no | default([]) | first | default('é') }}{% endfilter %}", "É"),
        ("{{ no is not defined and n is divisibleby 2 and 1 < n < 3 and n != -1 and 7 }}", "7"),
        ("{{ '<b>' | safe }}{{ ([1] + xs) | join('') }}", "<b>131"),
    ] {
        assert_eq!(render(source, data).await.unwrap().html.unwrap(), expected);
    }
    let error = render("{{ [n + 1] | first }} {{ gone }}", data).await.unwrap_err();
    assert_eq!(error, "In email.html: `gone` has no value.");
}

#[tokio::test]
async fn nothing_that_a_template_builds_outgrows_the_stack_or_the_memory() {
    let repeat = |step: &str, times| {
        format!("{{% set a = xs %}}{}{{{{ a }}}}", format!("{{% set a = {step} %}}").repeat(times))
    };
    let sources = [
        repeat("[a, a]", 60),
        repeat("a, a", 60),
        repeat("{'x': a, 'y': a}", 60),
        repeat("dict(x=a, y=a)", 60),
        repeat("[1] | batch(3, a) | list", 60),
        repeat("a | zip(a)", 60),
        repeat("a + a", 16),
        repeat("a * 20000", 1),
        repeat(&format!("{}a{}", "[".repeat(30), "]".repeat(30)), 3000),
        "{% set f = namespace %}{% set n = f() %}{% set n.v = n %}{{ n }}".to_owned(),
        "{% for i in range(10000) %}{{ deep is eq(twin) }}{% endfor %}".to_owned(),
        "{{ 'ab' * 5000000000 }}".to_owned(),
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".to_owned(),
        "{% include 'email.html' %}".to_owned(),
    ];
    let (long, deep) = (["a".repeat(400_000)], [vec![1; 100_000]]);
    let data = serde_json::json!({"xs": long, "deep": deep, "twin": deep}).to_string();
    for source in sources {
        assert!(render(&source, &data).await.is_err(), "{source:.80}");
    }
}
