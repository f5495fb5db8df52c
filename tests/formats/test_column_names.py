# ruff: noqa: RUF001
from datetime import UTC, datetime

import pytest

from bugmill.formats.column_names import FIELD_BY_NAME, NAMES_BY_FIELD, LinkColumn, parse_link_column
from bugmill.formats.options import ParseOptions
from bugmill.records import Comment, Link, Term

HEADERS = {
    "en": "Summary,Issue key,Issue id,Issue Type,Status,Resolution,Assignee,Reporter,Created,Description,"
    "Security Level,Status Category,Comment,Outward issue link (Duplicate)",
    "fr": "Résumé,Clé de ticket,ID de ticket,Type de ticket,État,Résolution,Personne assignée,Rapporteur,"
    "Création,Description,Niveau de sécurité,Catégorie d’état,Commentaire,Lien de ticket sortant (Duplicate)",
    "de": "Zusammenfassung,Vorgangsschlüssel,Vorgangs-ID,Vorgangstyp,Status,Lösung,Zugewiesene Person,Autor,"
    "Erstellt,Beschreibung,Sicherheitsstufe,Statuskategorie,Kommentar,"
    "Ausgehende Vorgangsverknüpfung (Duplicate)",
    "es": "Resumen,Clave de incidencia,ID de la incidencia,Tipo de Incidencia,Estado,Resolución,"
    "Persona asignada,Informador,Creada,Descripción,Nivel de seguridad,Categoría de estado,Comentario,"
    "Enlace a la incidencia (Duplicate)",
    "pt": "Resumo,Chave da item,ID da item,Tipo de item,Status,Resolução,Responsável,Relator,Criado,"
    "Descrição,Nível de Segurança,Categoria do status,Comentar,Link de item de saída (Duplicate)",
    "ru": "Тема,Ключ проблемы,Идентификатор проблемы,Тип задачи,Статус,Решение,Исполнитель,Автор,Создано,"
    "Описание,Уровень безопасности,Категория статуса,Комментарий,Исходящая связь задачи (Duplicate)",
    "zh": "概要,问题关键字,问题ID,问题类型,状态,解决结果,经办人,报告人,创建日期,描述,安全级别,状态类别,评论,"
    "链出问题（Duplicate）",
    "ja": "要約,課題キー,課題 ID,課題タイプ,ステータス,解決状況,担当者,報告者,作成日,説明,"
    "セキュリティ レベル,ステータス カテゴリ,コメント,課題の外部リンク (Duplicate)",
}
ROW = "Crash,APP-2,1002,Bug,Closed,Done,dev01,user01,2024-05-14 09:30,Boom,Staff,Done,Seen,APP-1"


@pytest.mark.parametrize("language", HEADERS)
def test_translated_jira_headers_give_every_field(read_export, language):
    result = read_export(f"{HEADERS[language]}\n{ROW}\n")
    (report,) = result.reports
    assert (report.id, report.key, report.type, report.status) == ("1002", "APP-2", "Bug", "Closed")
    assert (report.summary, report.description, report.resolution) == ("Crash", "Boom", "Done")
    assert (report.assignee, report.reporter, report.restricted) == ("dev01", "user01", True)
    assert report.created_at == datetime(2024, 5, 14, 9, 30, tzinfo=UTC)
    assert report.comments == (Comment("1", None, None, "Seen", visibility_known=False),)
    assert report.links == (Link("duplicate", True, None, "APP-1"),)
    assert report.terms == (Term("link", "Duplicate", "duplicate"), Term("status", "Closed", category="Done"))
    assert result.tables[0].ignored == []


def test_no_column_name_belongs_to_two_fields():
    assert sum(map(len, NAMES_BY_FIELD.values())) == len(FIELD_BY_NAME)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("Inward issue link (Blocks (hard))", LinkColumn("Blocks (hard)", False)),
        ("Lien du ticket entrant (Doublon)", LinkColumn("Doublon", False)),
        ("Verknüpfung zu eingehendem Vorgang (Duplikat)", LinkColumn("Duplikat", False)),
        ("Enlace a la incidencia entrante (Relates)", LinkColumn("Relates", False)),
        ("Входящая связь задачи (Blocks)", LinkColumn("Blocks", False)),
        ("Custom field (Outward issue link)", None),
        ("External link (URL)", None),
    ],
)
def test_link_columns_give_their_type_and_direction(column, expected):
    assert parse_link_column(column) == expected


def test_a_link_type_is_reported_as_written(read_export):
    (report,) = read_export("Issue key,Inward issue link (Duplicates)\nAPP-1,APP-2\n").reports
    assert report.links == (Link("duplicates", False, None, "APP-2"),)
    assert report.terms == (Term("link", "Duplicates", "duplicates"),)


@pytest.mark.parametrize(
    "cells", ["Non résolu,Non attribué", "Nicht erledigt,Nicht zugewiesen", "未解决,未分配"]
)
def test_translated_placeholders_are_empty_values(read_export, cells):
    (report,) = read_export(f"summary,resolution,assignee\nCrash,{cells}\n").reports
    assert (report.resolution, report.assignee) == ("", "")


def test_translated_cloud_exports_identify_people_by_account_id(read_export):
    header = "Zusammenfassung,Vorgangsschlüssel,Zugewiesene Person,ID der zugewiesenen Person"
    (report,) = read_export(f"{header}\nAbsturz,APP-1,Dev One,5b10a2\n").reports
    assert (report.assignee, report.people[0].display_name) == ("5b10a2", "Dev One")


def test_comment_cells_may_have_translated_dates(read_export):
    (report,) = read_export("id,summary,comment\n1,Crash,03/déc./24 5:45 PM;dev01;Vu\n").reports
    assert report.comments[0].created_at == datetime(2024, 12, 3, 17, 45, tzinfo=UTC)


def test_the_advised_date_format_works_with_a_translated_day_period(read_export):
    table = "summary,created\nCrash,05/11/24 3:10 午後\n"
    assert "'%d/%m/%y %I:%M %p'" in read_export(table).problems[0]
    (report,) = read_export(table, options=ParseOptions(date_format="%d/%m/%y %I:%M %p")).reports
    assert report.created_at == datetime(2024, 11, 5, 15, 10, tzinfo=UTC)
