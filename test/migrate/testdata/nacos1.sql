-- Up to Nacos 2.4, each kind of gray version has a table.
create table config_info_beta (id bigint, data_id varchar(255), group_id varchar(128), tenant_id varchar(128), content longtext, beta_ips varchar(1024));
insert into config_info_beta values (1, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'for beta', '127.9.9.9,127.9.9.8');
create table config_info_tag (id bigint, data_id varchar(255), group_id varchar(128), tenant_id varchar(128), content longtext, tag_id varchar(128));
insert into config_info_tag values (1, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'for blue', 'blue');
