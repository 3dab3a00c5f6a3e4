//! Tidings' own words to recipients: the preference center, footers, and a sensitive push.

use crate::{Category, Channel};

pub static LANGUAGES: [&Wording; 5] = [&ENGLISH, &SPANISH, &FRENCH, &GERMAN, &PORTUGUESE];

/// `{tenant}` and `{category}` stand for names.
pub struct Wording {
    pub code: &'static str,
    pub name: &'static str,
    pub title: &'static str,
    pub lead: &'static str,
    pub channels: [&'static str; 4],
    pub use_channel: &'static str,
    pub always: &'static str,
    pub locked_by_stop: &'static str,
    pub topics: &'static str,
    pub quiet_hours: &'static str,
    pub quiet_lead: &'static str,
    pub from: &'static str,
    pub to: &'static str,
    pub time_zone: &'static str,
    pub save: &'static str,
    pub saved: &'static str,
    pub bad_hours: &'static str,
    pub essential_only: &'static str,
    pub stop_all: &'static str,
    pub stop_all_lead: &'static str,
    pub stopped_all: &'static str,
    pub unsubscribe: &'static str,
    pub unsubscribe_question: &'static str,
    pub unsubscribed: &'static str,
    pub manage: &'static str,
    pub your_data: &'static str,
    pub data_lead: &'static str,
    pub ask_for_data: &'static str,
    pub data_sent: &'static str,
    pub data_mail: &'static str,
    pub new_message: &'static str,
    pub dead_link: &'static str,
    pub starter_categories: [&'static str; 4],
}

impl Wording {
    /// For the first of these language tags that has one, and otherwise English.
    pub fn for_tags<'a>(tags: impl IntoIterator<Item = &'a str>) -> &'static Self {
        let find = |tag: &str| {
            let language = tag.trim().split(['-', '_', ';']).next()?;
            LANGUAGES.into_iter().find(|wording| wording.code.eq_ignore_ascii_case(language))
        };
        tags.into_iter().find_map(find).unwrap_or(&ENGLISH)
    }

    pub fn channel(&self, channel: Channel) -> &'static str {
        self.channels[channel as usize]
    }

    /// A name that the tenant chose stays as it is.
    pub fn category<'a>(&self, category: &'a Category) -> &'a str {
        let starter = ENGLISH.starter_categories.iter().position(|name| *name == category.name);
        starter.map_or(&category.name, |index| self.starter_categories[index])
    }

    pub fn fill(&self, sentence: &str, tenant: &str, category: Option<&Category>) -> String {
        let category = category.map_or("", |category| self.category(category));
        let pieces = sentence.split("{tenant}").map(|piece| piece.replace("{category}", category));
        pieces.collect::<Vec<_>>().join(tenant)
    }
}

pub static ENGLISH: Wording = Wording {
    code: "en",
    name: "English",
    title: "Your notification preferences",
    lead: "Choose what {tenant} sends you, and where.",
    channels: ["Email", "SMS", "Push", "In-app"],
    use_channel: "Use this channel",
    always: "Always",
    locked_by_stop: "You replied STOP to a text message, so none are sent to this number.",
    topics: "Topics",
    quiet_hours: "Quiet hours",
    quiet_lead: "Messages that are not urgent wait until these hours end.",
    from: "From",
    to: "To",
    time_zone: "Time zone",
    save: "Save",
    saved: "Your preferences are saved.",
    bad_hours: "Give a start and a different end, or leave both empty.",
    essential_only: "Only the essentials",
    stop_all: "Stop everything optional",
    stop_all_lead: "You will still get essential messages, such as sign-in codes.",
    stopped_all: "You now get only essential messages.",
    unsubscribe: "Unsubscribe",
    unsubscribe_question: "Stop “{category}” emails from {tenant}?",
    unsubscribed: "You are unsubscribed from “{category}” emails.",
    manage: "Manage preferences",
    your_data: "Your data",
    data_lead: "We email you a link to download what is stored about you here.",
    ask_for_data: "Email me the link",
    data_sent: "Check your email. A link can be sent once an hour, and works for 30 minutes.",
    data_mail: "Follow this link within 30 minutes to download your data. If you did not ask for it, ignore this email.",
    new_message: "You have a new message",
    dead_link: "This link does not work. Use the one in a more recent message.",
    starter_categories: ["Security", "Orders and account", "Updates", "Offers"],
};

static SPANISH: Wording = Wording {
    code: "es",
    name: "Español",
    title: "Tus preferencias de notificación",
    lead: "Elige qué te envía {tenant} y por dónde.",
    channels: ["Correo", "SMS", "Push", "En la app"],
    use_channel: "Usar este canal",
    always: "Siempre",
    locked_by_stop: "Respondiste STOP a un SMS, así que no se envía ninguno a este número.",
    topics: "Temas",
    quiet_hours: "Horas de silencio",
    quiet_lead: "Los mensajes que no son urgentes esperan a que terminen estas horas.",
    from: "Desde",
    to: "Hasta",
    time_zone: "Zona horaria",
    save: "Guardar",
    saved: "Tus preferencias se han guardado.",
    bad_hours: "Indica un inicio y un fin distintos, o deja ambos vacíos.",
    essential_only: "Solo lo esencial",
    stop_all: "Desactivar todo lo opcional",
    stop_all_lead: "Seguirás recibiendo los mensajes esenciales, como los códigos de acceso.",
    stopped_all: "Ahora solo recibes los mensajes esenciales.",
    unsubscribe: "Darse de baja",
    unsubscribe_question: "¿Dejar de recibir los correos de «{category}» de {tenant}?",
    unsubscribed: "Ya no recibirás los correos de «{category}».",
    manage: "Gestionar preferencias",
    your_data: "Tus datos",
    data_lead: "Te enviamos por correo un enlace para descargar lo que se guarda aquí sobre ti.",
    ask_for_data: "Enviarme el enlace",
    data_sent: "Revisa tu correo. Se puede enviar un enlace por hora, y es válido durante 30 minutos.",
    data_mail: "Abre este enlace en los próximos 30 minutos para descargar tus datos. Si no lo has pedido, ignora este correo.",
    new_message: "Tienes un mensaje nuevo",
    dead_link: "Este enlace no funciona. Usa el de un mensaje más reciente.",
    starter_categories: ["Seguridad", "Pedidos y cuenta", "Novedades", "Ofertas"],
};

static FRENCH: Wording = Wording {
    code: "fr",
    name: "Français",
    title: "Vos préférences de notification",
    lead: "Choisissez ce que {tenant} vous envoie, et par quel canal.",
    channels: ["E-mail", "SMS", "Push", "Dans l’appli"],
    use_channel: "Utiliser ce canal",
    always: "Toujours",
    locked_by_stop: "Vous avez répondu STOP à un SMS\u{a0}: plus aucun n’est envoyé à ce numéro.",
    topics: "Sujets",
    quiet_hours: "Heures de silence",
    quiet_lead: "Les messages non urgents attendent la fin de ces heures.",
    from: "De",
    to: "À",
    time_zone: "Fuseau horaire",
    save: "Enregistrer",
    saved: "Vos préférences sont enregistrées.",
    bad_hours: "Indiquez un début et une fin différents, ou laissez les deux vides.",
    essential_only: "Seulement l’essentiel",
    stop_all: "Arrêter tout ce qui est facultatif",
    stop_all_lead: "Vous recevrez toujours les messages essentiels, comme les codes de connexion.",
    stopped_all: "Vous ne recevez plus que les messages essentiels.",
    unsubscribe: "Se désabonner",
    unsubscribe_question: "Ne plus recevoir les e-mails «\u{a0}{category}\u{a0}» de {tenant}\u{a0}?",
    unsubscribed: "Vous ne recevrez plus les e-mails «\u{a0}{category}\u{a0}».",
    manage: "Gérer les préférences",
    your_data: "Vos données",
    data_lead: "Nous vous envoyons par e-mail un lien pour télécharger ce qui est conservé ici à votre sujet.",
    ask_for_data: "M’envoyer le lien",
    data_sent: "Consultez vos e-mails. Un lien peut être envoyé une fois par heure et reste valable 30 minutes.",
    data_mail: "Ouvrez ce lien dans les 30 minutes pour télécharger vos données. Si vous n’avez rien demandé, ignorez cet e-mail.",
    new_message: "Vous avez un nouveau message",
    dead_link: "Ce lien ne fonctionne pas. Utilisez celui d’un message plus récent.",
    starter_categories: ["Sécurité", "Commandes et compte", "Actualités", "Offres"],
};

static GERMAN: Wording = Wording {
    code: "de",
    name: "Deutsch",
    title: "Ihre Benachrichtigungen",
    lead: "Wählen Sie, was {tenant} Ihnen sendet und auf welchem Weg.",
    channels: ["E-Mail", "SMS", "Push", "In der App"],
    use_channel: "Diesen Kanal nutzen",
    always: "Immer",
    locked_by_stop: "Sie haben auf eine SMS mit STOP geantwortet. An diese Nummer wird keine mehr gesendet.",
    topics: "Themen",
    quiet_hours: "Ruhezeiten",
    quiet_lead: "Nicht dringende Nachrichten warten bis zum Ende dieser Zeiten.",
    from: "Von",
    to: "Bis",
    time_zone: "Zeitzone",
    save: "Speichern",
    saved: "Ihre Einstellungen sind gespeichert.",
    bad_hours: "Geben Sie einen Beginn und ein anderes Ende an, oder lassen Sie beides leer.",
    essential_only: "Nur das Nötigste",
    stop_all: "Alles Optionale abbestellen",
    stop_all_lead: "Notwendige Nachrichten wie Anmeldecodes erhalten Sie weiterhin.",
    stopped_all: "Sie erhalten jetzt nur noch notwendige Nachrichten.",
    unsubscribe: "Abbestellen",
    unsubscribe_question: "E-Mails der Kategorie „{category}“ von {tenant} abbestellen?",
    unsubscribed: "Sie haben E-Mails der Kategorie „{category}“ abbestellt.",
    manage: "Einstellungen verwalten",
    your_data: "Ihre Daten",
    data_lead: "Wir senden Ihnen per E-Mail einen Link, mit dem Sie die hier über Sie gespeicherten Daten herunterladen können.",
    ask_for_data: "Link per E-Mail senden",
    data_sent: "Sehen Sie in Ihr Postfach. Ein Link kann einmal pro Stunde gesendet werden und gilt 30 Minuten.",
    data_mail: "Öffnen Sie diesen Link innerhalb von 30 Minuten, um Ihre Daten herunterzuladen. Falls Sie ihn nicht angefordert haben, ignorieren Sie diese E-Mail.",
    new_message: "Sie haben eine neue Nachricht",
    dead_link: "Dieser Link funktioniert nicht. Verwenden Sie den Link aus einer neueren Nachricht.",
    starter_categories: ["Sicherheit", "Bestellungen und Konto", "Neuigkeiten", "Angebote"],
};

static PORTUGUESE: Wording = Wording {
    code: "pt",
    name: "Português",
    title: "Suas preferências de notificação",
    lead: "Escolha o que {tenant} envia para você, e por onde.",
    channels: ["E-mail", "SMS", "Push", "No app"],
    use_channel: "Usar este canal",
    always: "Sempre",
    locked_by_stop: "Você respondeu STOP a um SMS, por isso nenhum é enviado para este número.",
    topics: "Assuntos",
    quiet_hours: "Horário de silêncio",
    quiet_lead: "As mensagens que não são urgentes aguardam o fim deste horário.",
    from: "De",
    to: "Até",
    time_zone: "Fuso horário",
    save: "Salvar",
    saved: "Suas preferências foram salvas.",
    bad_hours: "Informe um início e um fim diferentes, ou deixe ambos em branco.",
    essential_only: "Só o essencial",
    stop_all: "Parar tudo o que é opcional",
    stop_all_lead: "Você continuará recebendo mensagens essenciais, como códigos de acesso.",
    stopped_all: "Agora você recebe apenas mensagens essenciais.",
    unsubscribe: "Cancelar inscrição",
    unsubscribe_question: "Parar de receber os e-mails de “{category}” de {tenant}?",
    unsubscribed: "Você não receberá mais os e-mails de “{category}”.",
    manage: "Gerenciar preferências",
    your_data: "Seus dados",
    data_lead: "Enviamos por e-mail um link para baixar o que está guardado aqui sobre você.",
    ask_for_data: "Enviar o link por e-mail",
    data_sent: "Confira seu e-mail. Um link pode ser enviado uma vez por hora e vale por 30 minutos.",
    data_mail: "Abra este link em até 30 minutos para baixar seus dados. Se você não fez este pedido, ignore este e-mail.",
    new_message: "Você tem uma nova mensagem",
    dead_link: "Este link não funciona. Use o de uma mensagem mais recente.",
    starter_categories: ["Segurança", "Pedidos e conta", "Novidades", "Ofertas"],
};
