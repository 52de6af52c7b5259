<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
  <siteinfo><sitename>A model-written example: everything in it is fictional</sitename></siteinfo>
  <page>
    <title>Keeper's wrist</title>
    <ns>0</ns>
    <revision><text>{{Infobox medical condition|name=Keeper's wrist}}
'''Keeper's wrist''' is a fictional [[inflammation]] of the [[tendon]]s that comes from winding a lamp.

[[Category:Overuse injuries]]</text></revision>
  </page>
  <page>
    <title>Winder's wrist</title>
    <ns>0</ns>
    <redirect title="Keeper's wrist" />
    <revision><text>#REDIRECT [[Keeper's wrist]]</text></revision>
  </page>
  <page>
    <title>Talk:Keeper's wrist</title>
    <ns>1</ns>
    <revision><text>Does anyone have a source for this?</text></revision>
  </page>
  <page>
    <title>Gull Rock Light</title>
    <ns>0</ns>
    <revision><text>'''Gull Rock Light''' is a fictional [[lighthouse]] of [[granite]].&lt;ref&gt;Harbour Board, 1902, p. 4.&lt;/ref&gt;

[[Category:Lighthouses]]</text></revision>
  </page>
</mediawiki>
