"""What would give a card's method away: words in the task, and addresses outside it."""

from proctor.contrib.papers.card import Card
from proctor.contrib.papers.text_search import bare_link, github_repository, slug

_DISTINCTIVE = 3
"""A title of fewer words is also an ordinary phrase."""


def give_away_terms(card: Card) -> list[str]:
    """Returns the method's names and terms, and those by which its paper or its code could be found."""
    own = [card.method.name, *card.method.terms] if card.method else []
    title = card.title if len(card.title.split()) >= _DISTINCTIVE else None
    repositories = ["/".join(found) for link in card.code_links if (found := github_repository(link))]
    terms = (term.strip() for term in (*own, title, card.arxiv, card.doi, *repositories) if term)
    return list(dict.fromkeys(term for term in terms if len(term) > 1))


def blocked_urls(card: Card) -> list[str]:
    """Returns URLs and patterns to block. Most mirrors keep the paper's id, its title or its repository's name."""
    urls = [bare for link in (*card.links, *card.code_links) if (bare := bare_link(link))]
    if card.arxiv:
        urls += [f"arxiv.org/*{card.arxiv}*", f"*{card.arxiv}*"]
    if card.doi:
        urls += [f"doi.org/{card.doi}", f"*{card.doi}*"]
    if len(title := slug(card.title, 200).split("-")) >= _DISTINCTIVE:
        urls.append(f"*{'*'.join(title)}*")
    for owner, name in filter(None, map(github_repository, card.code_links)):
        forks = [f"{host}/*/{name}" for host in ("github.com", "raw.githubusercontent.com")]
        urls += [*forks, f"{owner}.github.io/{name}", f"*{owner}/{name}*"]
    return list(dict.fromkeys(urls))
